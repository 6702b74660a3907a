# slowmode in front of a Japanese message board that takes every action at
# /api.php?action=…
#
# The patterns name no method, since PHP runs an action whatever the method.
# To turn a rule off, give it an interval of 0: "limit: 1 per 0s".

listen: 127.0.0.1:8080          # where visitors, or your web server, connect
upstream: http://127.0.0.1:8000 # the board; nobody else should be able to reach it

# Behind nginx, Caddy or a load balancer, name it here. Otherwise all visitors
# have its address, and share one count.
# trusted_proxies: [127.0.0.1]

# Refuse every post from an address that keeps trying while refused.
# ban: {after: 20 per 1m, for: 10m}

rules:
  # A cooldown between replies. One that the board rejects starts none.
  - name: post
    match: /api.php?action=create_post
    limit: 1 per 5s
    refund: [4xx, 5xx]
    message: 投稿の間隔が短すぎます。あと {seconds} 秒お待ちください。

  # New threads have a timer of their own.
  - name: thread
    match: /api.php?action=create_thread
    limit: 1 per 60s
    refund: [4xx, 5xx]
    message: スレッド作成の間隔が短すぎます。あと {seconds} 秒お待ちください。

  # The same text again, in any thread and from any address. A short text is
  # compared only with the same address's, so two people may both say thanks.
  - name: copy-paste
    match:
      - /api.php?action=create_post
      - /api.php?action=create_thread
    by: text:content
    limit: 1 per 10m
    message: 同じ内容がすでに投稿されています。あと {seconds} 秒お待ちください。

  # The rules above give rejected posts back; this one keeps those finite.
  - name: attempts
    match:
      - /api.php?action=create_post
      - /api.php?action=create_thread
    limit: 60 per 1m
    message: 送信の回数が多すぎます。あと {seconds} 秒お待ちください。
