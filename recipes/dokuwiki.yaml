# slowmode in front of DokuWiki. The steps on the wiki's side:
# https://github.com/slowmode/slowmode/blob/main/docs/dokuwiki.md
#
# DokuWiki takes its action from the field "do" or from a header, on any path
# and by any method, and drops stray characters from it: SA-VE is save. Hence
# the stars in the patterns.

listen: 127.0.0.1:8080          # where visitors, or your web server, connect
upstream: http://127.0.0.1:8000 # DokuWiki; nobody else should be able to reach it

# Behind nginx, Caddy or a load balancer, name it here. Otherwise all visitors
# have its address, and share one count.
# trusted_proxies: [127.0.0.1]

# Addresses that are never limited: your editors, or scripts that use XML-RPC.
# exempt: [192.0.2.0/24]

# Refuse every write from an address that keeps trying while refused.
# ban: {after: 20 per 1m, for: 10m}

# Any form can carry an action, so slowmode reads every form, uploads included.
# Keep this at PHP's post_max_size or above.
max_body: 64MiB

rules:
  # Changes to pages, by every route. Previews and drafts are not counted.
  - name: saves
    match:
      - /**?do=*s*a*v*e*
      - /**?header:X-DokuWiki-Do=*s*a*v*e*
      - /**?do=*r*e*v*e*r*t*
      - /**?header:X-DokuWiki-Do=*r*e*v*e*r*t*
      - POST /**/lib/exe/xmlrpc.php # every call; off unless you set "remote"
    limit: 20 per 10m

  # The same text again, on any page and from any address. A save that worked is
  # a redirect; after an edit conflict (200) the text may be sent again.
  - name: copy-paste
    match:
      - /**?do=*s*a*v*e*
      - /**?header:X-DokuWiki-Do=*s*a*v*e*
    by: text:wikitext
    limit: 1 per 10m
    refund: [200, 4xx]
  # The text around an edited section is stored too, and can carry the spam.
  # Alone it repeats whenever a section is edited twice, so all three are compared.
  - name: copy-paste-whole-page
    match:
      - /**?do=*s*a*v*e*
      - /**?header:X-DokuWiki-Do=*s*a*v*e*
    by: [text:prefix, text:wikitext, text:suffix]
    limit: 1 per 10m
    refund: [200, 4xx]

  # DokuWiki answers 200 whether or not a sign-up worked, so none is refunded.
  - name: sign-ups
    match:
      - POST /**?do=*r*e*g*i*s*t*e*r*&save
      - POST /**?header:X-DokuWiki-Do=*r*e*g*i*s*t*e*r*&save
    limit: 5 per 10m
    message: Too many registrations from this IP. Please try again in a few minutes.

  # Any request with a name and a password is a login. A wrong one gets a 403.
  - name: failed-logins
    match: /**?u&p
    limit: 10 per 10m
    refund: [200, 302]
  # Guesses at one account from many addresses. This is looser than the rule
  # above, so that no single address can lock somebody out.
  - name: failed-logins-per-account
    match: /**?u&p
    by: field:u
    limit: 30 per 10m
    refund: [200, 302]
  # A guess sent along with an action that redirects is refunded above.
  # This rule keeps those finite.
  - name: login-attempts
    match: /**?u&p
    limit: 30 per 10m
  # DokuWiki also tries the Authorization header, and shows no failure. If your
  # wiki is behind HTTP authentication, every request has one: use "limit: off".
  - name: http-logins
    match: /**?header:Authorization
    limit: 30 per 10m

  # Each of these sends somebody an email.
  - name: password-resets
    match:
      - POST /**?do=*r*e*s*e*n*d*p*w*d*&save
      - POST /**?header:X-DokuWiki-Do=*r*e*s*e*n*d*p*w*d*&save
    limit: 5 per 10m
