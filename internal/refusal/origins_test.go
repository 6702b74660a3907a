package refusal

import (
	"net/http"
	"strings"
	"testing"
)

func TestParseOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"*":                            "*",
		" HTTPS://App.Example.com/ ":   "https://app.example.com",
		"https://app.example.com:443":  "https://app.example.com",
		"https://app.example.com:8443": "https://app.example.com:8443",
		"http://[::1]:80":              "http://[::1]",
		"https://例え.example":           "https://xn--r8jz45g.example",
		"capacitor://localhost":        "capacitor://localhost",
	} {
		if got, err := ParseOrigin(text); got != want || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for text, remedy := range map[string]string{
		"app.example.com":              "scheme",
		"localhost:3000":               "scheme",
		"null":                         "scheme",
		"https://*.example.com":        "each origin",
		"https://example.com/app":      "write https://example.com",
		"https://u:s3cr3t@example.com": "write https://example.com",
	} {
		if _, err := ParseOrigin(text); err == nil || !strings.Contains(err.Error(), remedy) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAllowOrigin(t *testing.T) {
	const app = "https://app.example"
	for _, c := range []struct {
		listed                    Origins
		origin, want, credentials string
	}{
		{nil, app, "", ""},
		{Origins{app}, app, app, "true"},
		{Origins{app}, app + ".other.example", "", ""},
		{Origins{"*"}, app, "*", ""},
		{Origins{"*"}, "", "", ""},
		{Origins{"*", app}, app, app, "true"},
	} {
		h := http.Header{}
		c.listed.Allow(h, request("Origin", c.origin))
		exposed := strings.Contains(h.Get("Access-Control-Expose-Headers"), "Retry-After")
		if h.Get("Access-Control-Allow-Origin") != c.want || h.Get("Access-Control-Allow-Credentials") != c.credentials || exposed != (c.want != "") {
			t.Errorf("%+v: %v", c, h)
		}
	}
}
