# Traefik asks slowmode about each request, and serves it itself. Goes with slowmode.yaml.
http:
  routers:
    app:
      rule: Host(`example.org`)
      middlewares: [slowmode]
      service: app
    # The browser script and its questions. The longer rule wins.
    slowmode:
      rule: Host(`example.org`) && PathPrefix(`/.slowmode/`)
      service: slowmode

  middlewares:
    slowmode:
      forwardAuth:
        address: http://127.0.0.1:8080/check
        # With true, a peer that the entry point trusts could name another method or URL.
        trustForwardHeader: false

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
    slowmode:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8080
