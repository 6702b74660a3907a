# slowmode's side of php.conf. It is a proxy here, so every feature works.
listen: 127.0.0.1:8080
upstream: unix:/run/nginx-slowmode.sock
trusted_proxies: [127.0.0.1]

rules:
  - name: writes
    match: POST,PUT,PATCH,DELETE /**
    limit: 30 per 1m
  - name: comment
    match: POST /comments
    limit: 2 per 1m
    refund: [4xx, 5xx]
  - name: copy-paste
    match: POST /comments
    by: text:comment
    limit: 1 per 10m
