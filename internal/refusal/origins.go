package refusal

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

const anyOrigin = "*"

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// ParseOrigin returns an origin as browsers spell it in the Origin header, or "*" for any.
func ParseOrigin(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == anyOrigin {
		return text, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Hostname() == "" {
		return "", fmt.Errorf("%q is not an origin; write the scheme and the host, such as https://app.example.com", text)
	}
	if strings.Contains(u.Host, "*") {
		return "", fmt.Errorf("%q has a wildcard; list each origin in full", u.Redacted())
	}
	host, err := idna.ToASCII(strings.ToLower(strings.TrimSuffix(u.Host, ":"+u.Port())))
	if err != nil {
		return "", fmt.Errorf("%q has no valid host name: %w", u.Redacted(), err)
	}
	origin := u.Scheme + "://" + host
	if port := u.Port(); port != "" && port != defaultPorts[u.Scheme] {
		origin += ":" + port
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("%q is more than an origin; write %s", u.Redacted(), origin)
	}
	return origin, nil
}

// Origins lists, as ParseOrigin returns them, the other sites whose scripts may read the guard's answers.
type Origins []string

// Allow sets in h the headers that let the origin of r read the answer, if it is listed.
// Under "*" the browser shows only answers to requests without cookies.
func (o Origins) Allow(h http.Header, r *http.Request) {
	if len(o) == 0 {
		return
	}
	switch origin := r.Header.Get("Origin"); {
	case origin == "":
		return
	case origin != anyOrigin && slices.Contains(o, origin):
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Allow-Credentials", "true")
	case slices.Contains(o, anyOrigin):
		h.Set("Access-Control-Allow-Origin", anyOrigin)
	default:
		return
	}
	h.Add("Access-Control-Expose-Headers", "Retry-After, RateLimit, RateLimit-Policy, "+partsHeader)
	h.Add("Vary", "Origin")
}
