listen: :8081
upstream: http://localhost:8081
tls: {cert: cert.pem}
user:
  header: X-User
  jwt: {claim: sub}
