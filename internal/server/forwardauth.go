package server

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/refusal"
)

// nginx keeps only the headers of a check's answer, and turns any status but
// 2xx, 401 and 403 into 500. So a refusal travels to it packed in one header
// of a 403, and nginx sends that header to unpackPath to get the real answer.
const (
	packedHeader = "X-Slowmode-Answer"
	unpackPath   = "/refusal"
)

// forwardAuth answers a front server that asks whether to admit a request.
// It reads one dialect's headers only: the others' arrive as a visitor wrote them.
type forwardAuth struct {
	methodHeader, uriHeader string
	packs                   bool
	peers                   *peers
	check, direct           http.Handler
}

func newForwardAuth(dialect string, guard *slowmode.Guard, peers *peers) *forwardAuth {
	f := &forwardAuth{
		methodHeader: "X-Forwarded-Method",
		uriHeader:    "X-Forwarded-Uri",
		peers:        peers,
		check:        guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })),
		direct:       guard.Wrap(http.NotFoundHandler()),
	}
	if dialect == configfile.Nginx {
		f.methodHeader, f.uriHeader, f.packs = "X-Original-Method", "X-Original-Uri", true
	}
	return f
}

func (f *forwardAuth) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !f.peers.Resolve(r).Trusted:
		refusal.Problem(w, r, http.StatusForbidden, "FORBIDDEN", "slowmode answers checks only from the addresses in trusted_proxies.")
	case strings.HasPrefix(r.URL.Path, "/.slowmode/"): // the browser script's own requests, proxied
		f.direct.ServeHTTP(w, r)
	case !f.packs:
		f.decide(w, r)
	case r.URL.Path == unpackPath:
		unpack(w, r)
	default:
		answer := packedAnswer{Headers: http.Header{}, Status: http.StatusOK}
		f.decide(&answer, r)
		answer.send(w)
	}
}

func (f *forwardAuth) decide(w http.ResponseWriter, check *http.Request) {
	original, err := f.original(check)
	if err != nil {
		refusal.Problem(w, check, http.StatusBadRequest, "BAD_REQUEST", err.Error())
		return
	}
	f.check.ServeHTTP(w, original)
}

// original rebuilds the visitor's request, without its body.
func (f *forwardAuth) original(check *http.Request) (*http.Request, error) {
	for _, name := range [...]string{f.methodHeader, f.uriHeader} {
		if values := check.Header[name]; len(values) != 1 || values[0] == "" {
			return nil, fmt.Errorf("the check needs exactly one %s header; see that forward_auth names the front server in use", name)
		}
	}
	r := *check
	r.Method, r.RequestURI = check.Header[f.methodHeader][0], check.Header[f.uriHeader][0]
	r.Body, r.ContentLength = http.NoBody, 0
	var err error
	if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil {
		return nil, fmt.Errorf("the URL in %s is malformed", f.uriHeader)
	}
	if hosts := check.Header["X-Forwarded-Host"]; len(hosts) > 0 {
		r.Host = hosts[len(hosts)-1]
	}
	return &r, nil
}

// packedAnswer records an answer on its way through nginx.
type packedAnswer struct {
	Status  int
	Headers http.Header
	Body    []byte
}

func (a *packedAnswer) Header() http.Header    { return a.Headers }
func (a *packedAnswer) WriteHeader(status int) { a.Status = status }

func (a *packedAnswer) Write(p []byte) (int, error) {
	a.Body = append(a.Body, p...)
	return len(p), nil
}

func (a *packedAnswer) send(w http.ResponseWriter) {
	if a.Status == http.StatusOK && len(a.Body) == 0 {
		maps.Copy(w.Header(), a.Headers)
		return
	}
	packed, _ := json.Marshal(a) // strings and numbers always encode
	w.Header().Set(packedHeader, base64.StdEncoding.EncodeToString(packed))
	w.Header()["Retry-After"] = a.Headers["Retry-After"]
	w.WriteHeader(http.StatusForbidden)
}

func unpack(w http.ResponseWriter, r *http.Request) {
	var a packedAnswer
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(r.Header.Get(packedHeader)))
	if err := json.NewDecoder(packed).Decode(&a); err != nil || a.Status < 200 || a.Status > 599 {
		refusal.Problem(w, r, http.StatusBadRequest, "BAD_REQUEST", "The "+packedHeader+" header is not the one that the check returned.")
		return
	}
	maps.Copy(w.Header(), a.Headers)
	w.WriteHeader(a.Status)
	_, _ = w.Write(a.Body)
}
