upstream: 3000
rules:
  - name: post
    message: Wait: too fast
