# Traefik's static configuration. Start it in this folder: traefik --configFile=traefik.yaml
entryPoints:
  web:
    address: ":80"

providers:
  file:
    filename: dynamic.yaml

global:
  checkNewVersion: false
  sendAnonymousUsage: false
