package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/slowmode/slowmode"
)

// access says who may make a call. Each level includes those before it.
type access int

const (
	anybody  access = iota
	app             // holds the API token
	operator        // holds the admin token
)

const wrongTokenRule = "wrong-tokens"

// door checks where a request comes from, and its token.
type door struct {
	// tokens holds hashes, whose comparison takes the same time for any length.
	tokens  map[access][sha256.Size]byte
	guesses *slowmode.Guard
	control *slowmode.Control
	origins http.CrossOriginProtection
}

func newDoor(c *slowmode.Control, token, apiToken string) (*door, error) {
	token, apiToken = strings.TrimSpace(token), strings.TrimSpace(apiToken)
	switch {
	case token == "":
		return nil, errors.New("the admin token is empty, and there is no default; use a long random text")
	case token == apiToken:
		return nil, errors.New("the API token is the admin token, and so would open everything; use another")
	case strings.ContainsFunc(token+apiToken, func(c rune) bool { return c < ' ' || c > '~' }):
		return nil, errors.New("a token has a character that browsers cannot send; use ASCII letters, digits and punctuation")
	}
	d := &door{control: c, tokens: map[access][sha256.Size]byte{operator: sha256.Sum256([]byte(token))}}
	if apiToken != "" {
		d.tokens[app] = sha256.Sum256([]byte(apiToken))
	}

	var err error
	d.guesses, err = slowmode.New(slowmode.Config{MaxMemory: 4 << 20, Rules: []slowmode.Rule{{
		Name:    wrongTokenRule,
		Limit:   slowmode.Limit{Count: 10, Per: time.Minute},
		Message: "Too many wrong tokens from this address. Wait {seconds} s, or send the right one.",
	}}})
	if err != nil {
		return nil, err
	}
	// A guard in memory decides, within MaxMemory, without its background work.
	// Ending that now leaves the handler with nothing to close.
	return d, d.guesses.Close()
}

// admit serves a path's routes to those who may use them.
func (d *door) admit(m methods) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		route, err := m.pick(w, r)
		if err != nil {
			return err
		}
		if d.origins.Check(r) != nil {
			return fail(http.StatusForbidden, "CROSS_ORIGIN", "a page on another site may change nothing here; behind a proxy, pass on the Host header")
		}
		if route.access != anybody {
			token := bearer(r)
			if held := d.accessOf(token); held == anybody {
				return d.turnAway(w, r, token)
			} else if held < route.access {
				return fail(http.StatusForbidden, "FORBIDDEN", "the API token opens only /v1/check and /v1/refund; use the admin token")
			}
		}
		route.handler.ServeHTTP(w, r)
		return nil
	}
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (d *door) accessOf(token string) access {
	sent, held := sha256.Sum256([]byte(token)), anybody
	for level, right := range d.tokens {
		if subtle.ConstantTimeCompare(sent[:], right[:]) == 1 {
			held = level
		}
	}
	return held
}

// turnAway answers a request without a right token. Only these meet the limit,
// so nobody can lock the operator out, not even from the same address.
func (d *door) turnAway(w http.ResponseWriter, r *http.Request, token string) error {
	w.Header().Set("WWW-Authenticate", `Bearer realm="slowmode"`) // on the 429 too, which tells it from a check's
	cause := `this call needs the header "Authorization: Bearer TOKEN"`
	if token != "" {
		cause = "the token is wrong"
		decision, err := d.guesses.Allow(r.Context(), wrongTokenRule, caller(d.control, r))
		if err != nil {
			return err
		}
		if !decision.Allowed {
			refuse(w, r, d.guesses.Control(), decision)
			return nil
		}
	}
	return fail(http.StatusUnauthorized, "UNAUTHORIZED", "%s", cause)
}

// caller names who sent r, looking through the guard's trusted proxies.
func caller(c *slowmode.Control, r *http.Request) string {
	if addr := c.Client(r); addr.IsValid() {
		return addr.String()
	}
	return "unix"
}
