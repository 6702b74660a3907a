upstream: 3000
---
rules: []
