upstream: http://127.0.0.1:3000
rules:
  post:
    match: POST /posts
    limit: 1 per 5s
