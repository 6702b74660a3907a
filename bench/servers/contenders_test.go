//go:build linux

// Package servers times the slowmode binary beside other servers, each on one
// core, under load from wrk on another.
package servers

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/slowmode/slowmode/bench/internal/rig"
	"github.com/slowmode/slowmode/internal/testenv"
)

// server is something for a load to run against.
type server struct {
	name, url string
	pid       int
}

// start runs a server on a core and a free port.
func start(b *testing.B, name string, core int, run func(addr string) *testenv.Process) server {
	addr := testenv.FreeAddr(b)
	s := server{name: name, url: "http://" + addr}
	onCore(b, core, func() { s.pid = run(addr).PID() })
	return s
}

// newApp starts an app that costs as little as can be, and returns its URL.
func newApp(b *testing.B) string {
	return start(b, "app", loadCore, func(addr string) *testenv.Process {
		return testenv.Nginx(b, addr, fmt.Sprintf(`server {
			listen %s;
			keepalive_requests 1000000000;
			default_type application/json;
			location / { return 200 '{"success":true}'; }
			location = /me { return 200 '{"user":{"id":"$cookie_session"}}'; }
		}`, addr))
	}).url
}

// rules are those of a small site. Writes to /posts are refused after the first,
// and those to /votes are admitted.
const rules = `
trusted_proxies: [127.0.0.1]
rules:
  - {name: post, match: POST /posts, limit: 1 per 1h}
  - {name: vote, match: POST /votes, limit: 1000 per 1m}
  - {name: register, match: "POST /api.php?action=register", limit: 5 per 10m, fields: query}
  - {name: edit, match: "PUT,DELETE /posts/{id}", limit: 30 per 1m}
  - {name: upload, match: POST /files/**, limit: 10 per 1h}
`

// guard is slowmode on its default store, with the admin listener and metrics on.
type guard struct{ *rig.Guard }

func newGuard(b *testing.B, configYAML string) (g guard) {
	testenv.Binary(b) // built with every core
	onCore(b, serverCore, func() { g.Guard = rig.Run(b, configYAML) })
	return g
}

// proxying returns the configuration for rules in front of an app.
func proxying(app string) string { return "upstream: " + app + rules }

func (g guard) site() server  { return server{"slowmode", g.URL, g.PID()} }
func (g guard) admin() server { return server{"slowmode", g.AdminURL, g.PID()} }

// bareVariable makes this test binary serve as the bare handler, at that address.
const bareVariable = "SLOWMODE_BENCH_BARE"

func TestMain(m *testing.M) {
	if addr := os.Getenv(bareVariable); addr != "" {
		log.Fatal(http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(refused)
			_, _ = io.WriteString(w, `{"error":"too many requests"}`)
		})))
	}
	m.Run()
}

// bare starts a net/http server that refuses everything, and has no time-outs.
func bare(b *testing.B) server {
	return start(b, "bare net/http handler", serverCore, func(addr string) *testenv.Process {
		self, err := os.Executable()
		check(b, err)
		cmd := exec.Command(self)
		cmd.Env = append(os.Environ(), bareVariable+"="+addr)
		p := testenv.Start(b, cmd)
		testenv.WaitPort(b, addr)
		return p
	})
}

// nginx starts nginx with limit_req on /posts. It logs no refusal.
func nginx(b *testing.B, app string) server {
	return start(b, "nginx", serverCore, func(addr string) *testenv.Process {
		return testenv.Nginx(b, addr, fmt.Sprintf(`
			limit_req_zone $binary_remote_addr zone=post:10m rate=1r/m;
			server {
				listen %s;
				keepalive_requests 1000000000;
				set_real_ip_from 127.0.0.1;
				real_ip_header X-Forwarded-For;
				location /posts {
					limit_req zone=post;
					limit_req_status 429;
					limit_req_log_level info;
					proxy_pass %s;
				}
			}`, addr, app))
	})
}

// caddy starts Caddy as a plain proxy.
func caddy(b *testing.B, app string) server {
	return start(b, "Caddy", serverCore, func(addr string) *testenv.Process {
		return testenv.Caddy(b, addr, fmt.Sprintf(`http://%s {
			reverse_proxy %s {
				transport http {
					keepalive_idle_conns_per_host 256
					compression off
				}
			}
		}`, addr, app))
	})
}

// traefik starts Traefik as a proxy, with its limiter on /posts.
func traefik(b *testing.B, app string) server {
	s := start(b, "Traefik", serverCore, func(addr string) *testenv.Process {
		return testenv.Traefik(b, addr, fmt.Sprintf(`
global: {checkNewVersion: false, sendAnonymousUsage: false}
entryPoints: {web: {address: %q}}
providers: {file: {filename: dynamic.yaml}}
`, addr), fmt.Sprintf(`
http:
  routers:
    post: {rule: 'Path("/posts")', service: app, middlewares: [post], priority: 2}
    rest: {rule: 'PathPrefix("/")', service: app, priority: 1}
  middlewares:
    post: {rateLimit: {average: 1, period: 1h, burst: 1}}
  services:
    app: {loadBalancer: {servers: [{url: %q}]}}
`, app))
	})
	testenv.Eventually(b, "Traefik's routes", func() bool { return rig.Expect(client, page.To(s.url), admitted) == nil })
	return s
}
