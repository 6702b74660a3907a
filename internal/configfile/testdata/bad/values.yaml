listen: 127.0.0.1:99999
upstream: ftp://127.0.0.1
admin: [a, b]
store: mongodb://127.0.0.1/db
trusted_proxies:
  - 10.0.0.0/8
  - 10.0.0.300
ipv6_prefix: many
max_body: 1,5MB
max_memory: 12
on_store_error: panic
ban: {after: 20 per 1m}
rules:
  - name: post
    match:
      - POST /posts
      - POST posts here
    limit: 0 per 5s
    by: [ip, planet]
    refund: [4xx, 99]
    mode: watch
    fields: body
    message:
      en: Wait.
      klingon!: Wait.
  - name: post
    limit: 20000 per 1m
    match: POST /x
    by: user
