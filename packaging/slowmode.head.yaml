# The service's file. Set "upstream" below, then: systemctl enable --now slowmode
# After later changes: systemctl reload slowmode

# Keep this line: the service can write nowhere else.
store: sqlite:/var/lib/slowmode/slowmode.db

