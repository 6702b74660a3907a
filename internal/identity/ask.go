package identity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/key"
)

const (
	askTimeout = 2 * time.Second
	cacheSize  = 20_000 // users; and apart from them, credentials that are nobody's

	// The same cookie may be another user's, or no longer nobody's, a moment later.
	userMaxAge   = 10 * time.Second
	nobodyMaxAge = time.Second
	// staleMaxAge is how long a user's last answer stands in when no new one can be had.
	staleMaxAge = 10 * time.Minute
)

// Ask says how to ask the app who a visitor is.
type Ask struct {
	// Path is the path and query of the app's "who am I" URL.
	Path string
	// Field is the dotted path of the user's id in the JSON answer.
	Field string
	// Cookies names the cookies that carry the login. Authorization is always sent.
	Cookies []string
	// ClientIPHeader is passed on beside the usual forwarding headers.
	ClientIPHeader string
	// Logger is told when the app cannot be asked; nil means slog.Default.
	Logger *slog.Logger
}

// Validate returns every mistake in a, without using the network.
func (a Ask) Validate() slowmode.Mistakes {
	var mistakes slowmode.Mistakes
	add := func(field, problem string) {
		mistakes = append(mistakes, slowmode.Mistake{Field: "user.ask." + field, Problem: problem})
	}
	if _, err := url.ParseRequestURI(a.Path); err != nil || !strings.HasPrefix(a.Path, "/") || strings.Contains(a.Path, " ") {
		add("path", `this must be the path of the app's "who am I" URL, without scheme or host, like /api.php?action=me`)
	}
	if strings.Trim(a.Field, ". ") != a.Field || a.Field == "" {
		add("field", fmt.Sprintf("%q does not say where the JSON answer holds the user's id; write it like user.id", a.Field))
	}
	for i, name := range a.Cookies {
		if !validCookieName(name) {
			add(fmt.Sprintf("cookies[%d]", i), "this is not one cookie's name; list the names alone, like [PHPSESSID]")
		}
	}
	return mistakes
}

// A digest stands for credentials, so that the caches hold none.
type digest = [sha256.Size]byte

type foundUser struct {
	id string
	at time.Time
}

type asker struct {
	Ask
	url    *url.URL
	app    http.Handler
	client func(*http.Request) netip.Prefix

	users    *lru.Cache[digest, foundUser]
	nobodies *lru.Cache[digest, time.Time] // until when the answer holds
	flights  singleflight.Group
	budget   *budget
	warnings rate.Sometimes
}

// NewAsk returns the user that app names for a request's credentials. app is
// the unguarded proxy; client says whose budget a lookup is taken from. When
// that is spent the error has a RetryAfter method: counting the request by its
// address instead would add that quota to the user's.
func NewAsk(a Ask, app http.Handler, client func(*http.Request) netip.Prefix) (UserFunc, error) {
	if mistakes := a.Validate(); len(mistakes) > 0 {
		return nil, mistakes
	}
	s := &asker{Ask: a, app: app, client: client, budget: newBudget(), warnings: rate.Sometimes{Interval: time.Minute}}
	var err error
	if s.url, err = url.ParseRequestURI(a.Path); err != nil {
		return nil, err
	}
	if s.users, err = lru.New[digest, foundUser](cacheSize); err != nil {
		return nil, err
	}
	if s.nobodies, err = lru.New[digest, time.Time](cacheSize); err != nil {
		return nil, err
	}
	return s.user, nil
}

func (s *asker) user(r *http.Request) (string, error) {
	cookies, authorization := s.loginCookies(r), r.Header["Authorization"]
	if len(cookies)+len(authorization) == 0 {
		return "", nil
	}
	login := digestOf([]string{r.Host}, cookies, authorization)
	if id := s.cached(login, userMaxAge); id != "" {
		return id, nil
	}
	// An app may tie a login to an address or a browser, so "nobody" is only
	// known of the same login sent in the same way.
	client := s.client(r)
	attempt := digestOf([]string{string(login[:]), client.String(), r.UserAgent()})
	id, err, _ := s.flights.Do(string(attempt[:]), func() (any, error) {
		if id := s.cached(login, userMaxAge); id != "" {
			return id, nil // a flight has just landed
		}
		if until, _ := s.nobodies.Get(attempt); time.Now().Before(until) {
			return s.cached(login, staleMaxAge), nil
		}
		// Others may share this flight, so the visitor's hang-up must not end it.
		ctx := context.WithoutCancel(r.Context())
		return s.budget.spend(ctx, client, func() string {
			return s.refresh(s.question(ctx, r, cookies), login, attempt)
		})
	})
	if err == nil {
		user, _ := id.(string)
		return user, nil
	}
	if id := s.cached(login, staleMaxAge); id != "" {
		return id, nil
	}
	return "", err
}

func (s *asker) cached(login digest, maxAge time.Duration) string {
	if found, ok := s.users.Get(login); ok && time.Since(found.at) < maxAge {
		return found.id
	}
	return ""
}

// refresh asks the app and remembers its answer. If there is none, the last
// one stands in.
func (s *asker) refresh(question *http.Request, login, attempt digest) string {
	id, err := s.put(question)
	switch {
	case err != nil:
		s.warnings.Do(func() {
			cmp.Or(s.Logger, slog.Default()).Warn("user.ask got no usable answer; visitors not yet known count by address", "error", err)
		})
	case id != "":
		s.users.Add(login, foundUser{id, time.Now()})
		s.nobodies.Remove(attempt)
		return id
	default:
		s.users.Remove(login)
	}
	// The first "nobody" is not kept at all, since a login often comes next.
	var until time.Time
	if s.nobodies.Contains(attempt) {
		until = time.Now().Add(nobodyMaxAge)
	}
	s.nobodies.Add(attempt, until)
	return s.cached(login, staleMaxAge)
}

// loginCookies returns the request's Cookie lines with only the listed cookies
// in them. Each keeps its spelling and its place: the app decides which one
// counts, just as it will for the real request.
func (s *asker) loginCookies(r *http.Request) []string {
	var lines []string
	for _, line := range r.Header["Cookie"] {
		var kept []string
		for pair := range strings.SplitSeq(line, ";") {
			if s.isListed(pair) {
				kept = append(kept, strings.TrimLeft(pair, " \t"))
			}
		}
		if kept == nil {
			continue
		}
		line = strings.Join(kept, "; ")
		if strings.TrimRight(line, " \t") != line {
			line += ";" // a header's end is trimmed, and PHP keeps a value's
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *asker) isListed(pair string) bool {
	for _, name := range s.Cookies {
		if key.IsCookie(pair, name) {
			return true
		}
		// Some parsers also start a new cookie after a space or a comma.
		for inner := range strings.FieldsFuncSeq(pair, func(r rune) bool { return r == ' ' || r == '\t' || r == ',' }) {
			if len(inner) < len(pair) && key.IsCookie(inner, name) {
				return true
			}
		}
	}
	return false
}

// digestOf hashes groups of header values, which hold neither NUL nor newline.
func digestOf(groups ...[]string) digest {
	text := make([]byte, 0, 512)
	for _, group := range groups {
		for _, value := range group {
			text = append(append(text, value...), '\n')
		}
		text = append(text, 0)
	}
	return sha256.Sum256(text)
}
