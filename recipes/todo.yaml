# slowmode in front of a to-do app that takes every action at /api.php?action=…
# and knows its users by a PHP session.
#
# Only stored rows count: what the app rejects is refunded. Deleting a row frees
# no quota. The patterns name no method, since PHP runs an action whatever the
# method. To turn a rule off, give it an interval of 0: "limit: 5 per 0s".

listen: 127.0.0.1:8080           # where visitors, or your web server, connect
upstream: http://127.0.0.1:51888 # the app; nobody else should be able to reach it

# Behind nginx, Caddy or a load balancer, name it here. Otherwise all visitors
# have its address, and share one count.
# trusted_proxies: [127.0.0.1]

# The app itself says whose cookie it is, with {"user":{"id":7}}. So logging in
# again gives no new quota, and neither does an invented cookie.
user:
  ask:
    path: /api.php?action=me
    field: user.id
    cookies: [PHPSESSID]

rules:
  - name: register
    match: /api.php?action=register
    limit: 5 per 10m
    refund: [4xx, 5xx]
    message: Too many registrations from this IP. Please try again in a few minutes.

  # Rejected registrations are refunded above. Without this rule they could be
  # used without end, to find out which names are taken.
  - name: register-attempts
    match: /api.php?action=register
    limit: 100 per 10m
    message: Too many registrations from this IP. Please try again in a few minutes.

  - name: categories
    match: /api.php?action=add_category
    by: user
    limit: 5 per 1m
    refund: [4xx, 5xx]
    message: Rate limit exceeded. Please wait a moment.

  - name: tasks
    match: /api.php?action=add_task
    by: user
    limit: 30 per 1m
    refund: [4xx, 5xx]
    message: Rate limit exceeded. Please wait a moment.
