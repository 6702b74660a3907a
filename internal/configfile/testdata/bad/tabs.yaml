upstream: 3000
rules:
	- name: post
