# The Debian package. scripts/release sets the variables and fills dist/stage.
name: slowmode
version: ${VERSION}
arch: ${ARCH}
section: web
priority: optional
maintainer: The slowmode authors
homepage: https://github.com/slowmode/slowmode
license: MIT
description: |
  exact write limits in front of a web app
  slowmode stops bot sign-ups, post storms and copy-paste spam before they
  reach an app's database, and tells honest people how long to wait.
depends: [passwd]
recommends: [ca-certificates]
umask: 0o022

contents:
  - {src: dist/stage/slowmode, dst: /usr/bin/slowmode, file_info: {mode: 0o755}}
  - {src: dist/stage/slowmode.yaml, dst: /etc/slowmode/slowmode.yaml, type: config, file_info: {mode: 0o644}}
  - {src: packaging/slowmode.service, dst: /lib/systemd/system/slowmode.service}
  - {src: dist/stage/completion.bash, dst: /usr/share/bash-completion/completions/slowmode}
  - {src: dist/stage/completion.zsh, dst: /usr/share/zsh/vendor-completions/_slowmode}
  - {src: dist/stage/completion.fish, dst: /usr/share/fish/vendor_completions.d/slowmode.fish}
  - {src: LICENSE, dst: /usr/share/doc/slowmode/copyright}
  - {src: docs/*.md, dst: /usr/share/doc/slowmode/}

scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
