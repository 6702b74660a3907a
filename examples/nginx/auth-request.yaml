# slowmode's side of auth-request.conf.
listen: 127.0.0.1:8080
forward_auth: nginx
trusted_proxies: [127.0.0.1]

rules:
  - name: writes
    match: POST,PUT,PATCH,DELETE /**
    limit: 30 per 1m
  - name: comment
    match: POST /comments
    limit: 2 per 1m
