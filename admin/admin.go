// Package admin is the operator's side of a guard on the web: a panel, a JSON
// API, health checks and Prometheus metrics, in one [http.Handler].
//
// Serve it on a listener of its own, or mount it under a prefix with
// [http.StripPrefix]. It describes its API at /openapi.yaml.
package admin

import (
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/slowmode/slowmode"
)

// Options configures the handler. Only Token is needed.
type Options struct {
	// Token opens the panel and the whole API. Make it long and random.
	Token string
	// APIToken, if set, opens /v1/check and /v1/refund and nothing else.
	APIToken string
	// Store names the kind of the guard's store for the panel, such as "redis".
	// It is shown, so it must not be a URL that holds a password.
	Store string
}

// New returns the handler for a guard. It runs nothing in the background, and
// needs no closing.
func New(guard *slowmode.Guard, o Options) (http.Handler, error) {
	door, err := newDoor(guard.Control(), o.Token, o.APIToken)
	if err != nil {
		return nil, err
	}
	instance, _ := os.Hostname() // only for display
	a := &api{control: guard.Control(), store: o.Store, instance: instance}

	mux := http.NewServeMux()
	for pattern, methods := range a.routes() {
		mux.Handle(pattern, door.admit(methods))
	}
	mux.Handle("/", endpoint(notFound))
	return site{mux}, nil
}

// route is what one method of one path does, and who may ask for it.
type route struct {
	access  access
	handler http.Handler
}

// methods holds the routes of one path.
type methods map[string]route

// routes lists everything that is served, by path. openapi.yaml describes each.
func (a *api) routes() map[string]methods {
	operators := func(e endpoint) route { return route{operator, e} }
	open := func(e endpoint) route { return route{anybody, e} }
	return map[string]methods{
		"/{$}":             {"GET": open(servePage)},
		"/panel/{file...}": {"GET": open(serveAsset)},
		"/openapi.yaml":    {"GET": open(serveDescription)},
		"/healthz":         {"GET": open(alive)},
		"/readyz":          {"GET": open(a.ready)},
		"/metrics":         {"GET": {anybody, metrics(a.control)}},

		"/v1/status":                {"GET": operators(a.status)},
		"/v1/rules":                 {"GET": operators(a.listRules)},
		"/v1/rules/{name}":          {"PATCH": operators(a.override)},
		"/v1/rules/{name}/override": {"DELETE": operators(a.clearOverride)},
		"/v1/activity":              {"GET": operators(a.activity)},
		"/v1/refusals":              {"GET": operators(a.refusals)},
		"/v1/reset":                 {"POST": operators(a.reset)},
		"/v1/blocks":                {"GET": operators(a.listBlocks), "POST": operators(a.block)},
		"/v1/blocks/{address...}":   {"DELETE": operators(a.unblock)},
		"/v1/changes":               {"GET": operators(a.changes)},

		"/v1/check":  {"POST": {app, endpoint(a.check)}},
		"/v1/refund": {"POST": {app, endpoint(a.refund)}},
	}
}

// api has the endpoints as its methods.
type api struct {
	control         *slowmode.Control
	store, instance string
}

// pick returns the route for the request's method.
func (m methods) pick(w http.ResponseWriter, r *http.Request) (route, error) {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if found, ok := m[method]; ok {
		return found, nil
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
	w.Header().Set("Allow", allowed)
	return route{}, fail(http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED", "%s is not possible here; use %s", r.Method, allowed)
}

func notFound(_ http.ResponseWriter, r *http.Request) error {
	return fail(http.StatusNotFound, "NOT_FOUND", "there is nothing at %.200q; /openapi.yaml lists the calls", r.URL.Path)
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// site does what all answers share, wherever it is mounted.
type site struct{ mux http.Handler }

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin") // a page that opens the panel cannot reach into it
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")

	if !strings.HasPrefix(r.URL.Path, "/") { // StripPrefix took the slash too, or there was none
		asked, _, _ := strings.Cut(r.RequestURI, "?")
		if r.URL.Path == "" && !strings.HasSuffix(asked, "/") {
			h.Set("Location", "./"+path.Base(asked)+"/") // the panel's links are relative
			w.WriteHeader(http.StatusTemporaryRedirect)
			return
		}
		rooted := &url.URL{Path: "/" + r.URL.Path, RawPath: "/" + r.URL.EscapedPath(), RawQuery: r.URL.RawQuery}
		r = r.WithContext(r.Context())
		r.URL = rooted
	}
	s.mux.ServeHTTP(w, r)
}
