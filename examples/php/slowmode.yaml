# slowmode for an app that asks for itself: no visitor passes through it.
listen: off
admin: 127.0.0.1:8081

rules:
  - name: tasks
    by: user
    limit: 3 per 1m
