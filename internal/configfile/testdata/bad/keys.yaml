upstrem: http://127.0.0.1:3000
Listen: 127.0.0.1:9000
colour: blue
rules:
  - name: post
    match: POST /posts
    limt: 1 per 5s
  - name: thread
    limit: 1 per 5s
    limit: 2 per 5s
  - name: vote
    match:
  -
