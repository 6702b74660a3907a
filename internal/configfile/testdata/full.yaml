listen: 127.0.0.1:8080
upstream: http://127.0.0.1:51888
admin: unix:run/admin.sock
store: sqlite:slowmode.db
trusted_proxies: [10.0.0.0/8, unix]
client_ip_header: X-Real-IP
exempt: [192.0.2.0/24]
cors_origins: [https://example.org]
ipv6_prefix: 56
max_body: 8MiB
max_memory: 64MiB
namespace: shop
on_store_error: refuse
ban: {after: 20 per 1m, for: 10m}
user:
  ask: {path: "/api.php?action=me", field: user.id, cookies: [PHPSESSID]}

rules:
  - name: tasks
    match: POST /api.php?action=add_task
    by: user
    limit: 30 per 1m
    refund: [409, 5xx]
    fields: query
    mode: observe
    message: Please wait a moment.
  - name: copy-paste
    match:
      - POST /api.php?action=create_post
      - POST /threads/{id}
    by: [text:content, path]
    min_text: 8
    limit: 1 per 10m
    message:
      ja: あと {seconds} 秒お待ちください。
      no: >
        Vent
        {seconds} s.
