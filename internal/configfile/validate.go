package configfile

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"strings"
)

// validate finds the mistakes that lie between values, and asks the packages
// that will use them for theirs.
func (r *reader) validate(f *File) {
	if f.Guard.ForwardAuth && len(f.Guard.TrustedProxies) == 0 {
		r.failf("forward_auth", `answers trusted peers only, and none is named; add the front server's address, such as "trusted_proxies: [127.0.0.1]"`)
		r.unread["trusted_proxies"] = true
	}
	r.adopt(f.Guard.Validate())
	if f.JWT != nil {
		r.adopt(f.JWT.Validate())
	}
	if f.Ask != nil {
		r.adopt(f.Ask.Validate())
		if f.Upstream == "" && (f.Listen == Off || f.Guard.ForwardAuth) {
			r.failf("user.ask", "needs an upstream to ask; use user.jwt or user.header, or run slowmode as a proxy")
		}
	}
	if !r.rulesOnly {
		r.validateListeners(f)
		r.validateCertificate(f)
	}
}

func (r *reader) validateListeners(f *File) {
	if r.unread["listen"] {
		f.Listen = ""
	}
	_, app, _ := strings.Cut(f.Upstream, "://")
	if app == "" {
		app = f.Upstream
	}
	switch {
	case f.Upstream != "" && f.ForwardAuth != "":
		r.failf("forward_auth", "cannot be used with upstream; keep upstream to be a proxy, or forward_auth to answer a front server's checks")
	case f.Upstream == "" && f.ForwardAuth == "" && f.Listen != Off && !r.unread["forward_auth"]:
		r.failf("upstream", `is missing; add the app's address, such as "upstream: http://127.0.0.1:3000", or forward_auth, or "listen: off" to serve only the check API`)
	case overlap(f.Listen, app):
		r.failf("upstream", "%q is where slowmode itself listens; name the app's address, or give listen another port", f.Upstream)
	case overlap(f.Admin, app):
		r.failf("upstream", "%q is slowmode's admin listener; name the app's address, or give admin another port", f.Upstream)
	}
	blamed := "admin"
	if _, written := r.places[blamed]; !written {
		blamed = "listen"
	}
	switch {
	case r.unread["admin"]:
	case f.Listen == Off && f.Admin == Off:
		r.failf(blamed, "listen and admin are both off, so nothing would be served; give one of them an address")
	case overlap(f.Listen, f.Admin) || overlap(f.Admin, f.Listen):
		r.failf(blamed, "%q would serve both visitors and the admin panel; give listen and admin a port each", f.Admin)
	}
}

func (r *reader) validateCertificate(f *File) {
	if f.TLS.Cert == "" || f.TLS.Key == "" {
		return
	}
	_, err := tls.LoadX509KeyPair(f.TLS.Cert, f.TLS.Key)
	var unreadable *fs.PathError
	switch {
	case errors.As(err, &unreadable):
		field := "tls.cert"
		if unreadable.Path == f.TLS.Key {
			field = "tls.key"
		}
		if strings.Contains(unreadable.Path, "-----") {
			r.failf(field, "holds PEM text; save it in a file and name that file")
			return
		}
		r.failf(field, "cannot read %q (%v); name a PEM file that slowmode may read", unreadable.Path, unreadable.Err)
	case err != nil:
		r.failf("tls", "the files do not make a key pair (%v); name a PEM certificate chain and its private key", err)
	}
}
