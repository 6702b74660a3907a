forward_auth: nginx
upstream: 3000
rules:
  - name: post
    match: POST /api.php?action=post
    limit: 1 per 5s
    by: text:content
    refund: 4xx
