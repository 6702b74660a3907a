# slowmode in front of WordPress.
#
# WordPress needs one small plugin file as well. Without it, WordPress takes all
# visitors for one, stores many comments from one XML-RPC call, and can be made
# to answer a good sign-up like a mistyped one:
# https://github.com/slowmode/slowmode/blob/main/docs/wordpress.md
#
# Paths start with /** so that they hold for a site in a subfolder too.

listen: 127.0.0.1:8080          # where visitors, or your web server, connect
upstream: http://127.0.0.1:8000 # WordPress; nobody else should be able to reach it

# Behind nginx, Caddy or a load balancer, name it here. Otherwise all visitors
# have its address, and share one count.
# trusted_proxies: [127.0.0.1]

# Addresses that are never limited: moderators, or a service that uses XML-RPC.
# exempt: [192.0.2.0/24]

# Refuse every write from an address that keeps trying while refused.
# ban: {after: 20 per 1m, for: 10m}

# WordPress takes a route from the body of a form sent to any path, so slowmode
# reads every form, uploads included. Keep this at PHP's post_max_size or above.
max_body: 64MiB

rules:
  # Comments, by every route. Nothing is refunded, because the status does not
  # tell: a trackback can be stored with a 404, and a REST error sent with a 200.
  - name: comments
    match:
      - POST /**/wp-comments-post.php
      - POST /**/wp-json/wp/v2/comments*/**
      - POST /**?rest_route=*wp/v2/comments*
      - POST /**/admin-ajax.php?action=replyto-comment
      - POST /**/wp-trackback.php
      - POST /**/trackback*/**
      - POST /**?tb
      - POST /**/xmlrpc.php # every call: pingbacks, comments and password guesses
    limit: 10 per 10m

  # The same text again, on any post and from any address. Each route has its
  # own name for the text, and its own statuses for a comment that it rejects.
  - name: copy-paste
    match: POST /**/wp-comments-post.php
    by: text:comment
    limit: 1 per 10m
    refund: [200, 4xx]
  - name: copy-paste-rest
    match:
      - POST /**/wp-json/wp/v2/comments*/**
      - POST /**?rest_route=*wp/v2/comments*
    by: text:content
    limit: 1 per 10m
    refund: [4xx]
  - name: copy-paste-rest-raw
    match:
      - POST /**/wp-json/wp/v2/comments*/**
      - POST /**?rest_route=*wp/v2/comments*
    by: text:content.raw
    limit: 1 per 10m
    refund: [4xx]
  - name: copy-paste-trackback
    match:
      - POST /**/wp-trackback.php
      - POST /**/trackback*/**
      - POST /**?tb
    by: text:excerpt
    limit: 3 per 10m # one article may link to a few of yours
    refund: []

  # A sign-up that worked is a redirect. A mistyped one shows the form again,
  # with a 200, and is refunded.
  - name: sign-ups
    match: POST /**/wp-login.php?action=register
    limit: 5 per 10m
    refund: [200]
    message: Too many registrations from this IP. Please try again in a few minutes.
  # Without this, refunded sign-ups could probe for names and emails without end.
  - name: sign-up-attempts
    match: POST /**/wp-login.php?action=register
    limit: 30 per 10m

  # A login that worked is a redirect, and is refunded. The patterns name no
  # action, since WordPress takes any unknown one for a login.
  - name: failed-logins
    match: POST /**/wp-login.php?log
    limit: 10 per 10m
    refund: [302]
  # Guesses at one account from many addresses. This is looser than the rule
  # above, so that no single address can lock somebody out.
  - name: failed-logins-per-account
    match: POST /**/wp-login.php?log
    by: field:log
    limit: 30 per 10m
    refund: [302]
  # Every login stores a session, so those that work are finite too.
  - name: login-attempts
    match: POST /**/wp-login.php?log
    limit: 60 per 10m

  # Each of these sends somebody an email.
  - name: password-resets
    match:
      - POST /**/wp-login.php?action=lostpassword
      - POST /**/wp-login.php?action=retrievepassword
    limit: 5 per 10m
