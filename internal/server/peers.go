package server

import (
	"net/http"
	"strings"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/key"
)

// peers knows whose word to take on who the visitor is, and tells the app.
type peers struct {
	*key.Resolver
	claims        map[string]bool // by plain name: headers that only a trusted proxy may send
	endToEnd      []string        // headers that the guard acts on, so the app must get them too
	userHeader    string
	keepForwarded bool
}

// claimHeaders are those by which frameworks learn a visitor's address, scheme
// or name, besides all that start with claimPrefixes.
var (
	claimHeaders = []string{
		"forwarded", "forwarded-for", "x-forwarded", "x-real-ip", "client-ip", "x-client-ip", "true-client-ip",
		"x-cluster-client-ip", "cf-connecting-ip", "cf-connecting-ipv6", "cf-visitor", "fastly-client-ip", "fly-client-ip",
		"x-envoy-external-address", "x-original-forwarded-for", "x-originating-ip", "x-remote-ip", "x-remote-addr",
		"front-end-https", "x-url-scheme", "remote-user", "x-remote-user", "remote-groups", "remote-email", "remote-name",
	}
	claimPrefixes = []string{"x-forwarded-", "x-auth-request-"}
)

func newPeers(config slowmode.Config) *peers {
	trusted, unix, _ := key.ParseProxies(config.TrustedProxies) // the guard reports mistakes
	p := &peers{
		Resolver:      key.NewResolver(trusted, unix, config.ClientIPHeader),
		claims:        map[string]bool{},
		userHeader:    http.CanonicalHeaderKey(config.UserHeader),
		keepForwarded: strings.EqualFold(config.ClientIPHeader, "Forwarded"),
	}
	for _, name := range append([]string{config.ClientIPHeader, config.UserHeader}, claimHeaders...) {
		p.claims[string(plainName(nil, name))] = true
	}
	p.endToEnd = []string{"Authorization", "Content-Type", "Cookie", p.userHeader}
	return p
}

// plainName appends a header's name in lower case and with "-" for every
// sign. CGI gives X_Real_IP and X.Real.IP the same variable as X-Real-IP.
func plainName(to []byte, name string) []byte {
	for _, c := range []byte(name) {
		switch {
		case 'A' <= c && c <= 'Z':
			c += 'a' - 'A'
		case (c < 'a' || c > 'z') && (c < '0' || c > '9'):
			c = '-'
		}
		to = append(to, c)
	}
	return to
}

// describe rewrites out, the headers bound for the app, so that whatever they
// say of the visitor is true.
func (p *peers) describe(in *http.Request, out http.Header) {
	if _, ok := in.Header["Connection"]; ok { // naming a header there has removed it
		for _, name := range p.endToEnd {
			if values, ok := in.Header[name]; ok {
				out[name] = values
			}
		}
	}
	client := p.Resolve(in)
	for name := range out {
		if p.isForged(name, client.Trusted) {
			delete(out, name)
		}
	}

	values := []string{"", in.Host, "http"} // one allocation for all headers
	if in.TLS != nil {
		values[2] = "https"
	}
	out["X-Forwarded-Host"], out["X-Forwarded-Proto"] = values[1:2:2], values[2:]
	if client.Addr.IsValid() {
		// Only the visitor, so that an app is right whichever end of the list it reads.
		values[0] = client.Addr.String()
		out["X-Forwarded-For"], out["X-Real-Ip"] = values[:1:1], values[:1:1]
	} else {
		delete(out, "X-Real-Ip")
	}
	if !client.Trusted {
		return
	}
	for _, name := range [...]string{"X-Forwarded-Host", "X-Forwarded-Proto", "Forwarded"} {
		if said, ok := in.Header[name]; ok && (name != "Forwarded" || p.keepForwarded) {
			out[name] = said
		}
	}
}

func (p *peers) isForged(name string, trusted bool) bool {
	var buffer [64]byte
	plain := plainName(buffer[:0], name)
	// These make some frameworks route by another URL than the guard matched.
	if string(plain) == "x-original-url" || string(plain) == "x-rewrite-url" {
		return true
	}
	claim := p.claims[string(plain)]
	for _, prefix := range claimPrefixes {
		claim = claim || len(plain) > len(prefix) && string(plain[:len(prefix)]) == prefix
	}
	if !claim || !trusted {
		return claim
	}
	// A proxy overwrites the usual spelling only; any other is the visitor's.
	return !strings.EqualFold(name, string(plain)) && name != p.userHeader
}
