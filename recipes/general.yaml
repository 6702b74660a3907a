# slowmode in front of any web app.
#
#   slowmode check                      finds mistakes in this file
#   slowmode explain POST /some/path    shows which rules match a request
#   slowmode run                        serves; SIGHUP reloads this file

listen: 127.0.0.1:8080          # where visitors, or your web server, connect
upstream: http://127.0.0.1:8000 # your app; nobody else should be able to reach it

# Behind nginx, Caddy or a load balancer, name it here. Otherwise all visitors
# have its address, and share one count.
# trusted_proxies: [127.0.0.1]

# Addresses that are never limited.
# exempt: [192.0.2.0/24]

# Refuse every write from an address that keeps trying while refused.
# ban: {after: 20 per 1m, for: 10m}

rules:
  # Every write, counted for each address.
  - name: writes
    match: POST,PUT,PATCH,DELETE /**
    limit: 30 per 1m

  # The rules below are examples: give them your app's paths and field names.
  # Add "mode: observe" to see what a rule would refuse before it does.

  # Sign-ups. One that the app rejects is not counted.
  # - name: sign-up
  #   match: POST /signup
  #   limit: 5 per 10m
  #   refund: [4xx, 5xx]

  # Guessing one account's password, from any number of addresses.
  # A login that works (here, a redirect) is not counted.
  # - name: failed-logins
  #   match: POST /login
  #   by: field:email
  #   limit: 5 per 10m
  #   refund: [3xx]

  # A cooldown between posts.
  # - name: post
  #   match: POST /threads/{id}/posts
  #   limit: 1 per 5s
  #   message: You are posting too fast. Try again in {seconds} s.

  # The same text again, in any thread and from any address.
  # - name: copy-paste
  #   match: POST /threads/{id}/posts
  #   by: text:content
  #   limit: 1 per 10m
