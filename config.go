package slowmode

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/slowmode/slowmode/internal/refusal"
	"github.com/slowmode/slowmode/store"
)

// Config describes a guard. Only Rules is needed.
type Config struct {
	Rules []Rule

	// Store keeps hits and settings beyond the process, and shares them between
	// instances. Nil keeps them in memory. The caller closes it, after the guard.
	Store store.Store
	// Namespace keeps apart sites that share a store.
	Namespace string
	// OnStoreError says how to decide while the store is down: "local" (the
	// default) goes on from the hits that this instance has seen, "allow" admits
	// everything, and "refuse" answers 503.
	OnStoreError string

	// TrustedProxies lists the addresses and ranges whose ClientIPHeader and
	// UserHeader are believed. "unix" stands for the peers of a unix socket.
	TrustedProxies []string
	// ClientIPHeader defaults to X-Forwarded-For.
	ClientIPHeader string
	// IPv6Prefix is the length of the IPv6 range that is one client: 64 by default.
	IPv6Prefix int
	// Exempt lists addresses and ranges that are never limited or blocked.
	Exempt []string

	// User returns the verified user behind a request, for rules by "user". It is
	// called only when such a rule matches. With "" the request counts by address.
	// An error refuses it: with 429 if the error has a method
	// RetryAfter() time.Duration, else with 503.
	User func(*http.Request) (string, error)
	// UserHeader names a header in which trusted proxies send the user instead.
	UserHeader string

	Ban Ban
	// CORSOrigins lists other sites whose scripts may read a refusal.
	CORSOrigins []string
	// MaxBody caps a body that a rule needs to read: 64 MiB by default.
	MaxBody int64
	// MaxMemory caps the hits kept in memory: 128 MiB by default.
	MaxMemory int64

	// ForwardAuth says that the guard answers a front server's checks, and sees
	// neither body nor answer. Rules that need one are then mistakes, and no
	// refusal is held.
	ForwardAuth bool

	// Logger defaults to [slog.Default]. Nothing is logged per request.
	Logger *slog.Logger
	// OnRefusal writes the status and body of a refusal in place of the built-in
	// 429. Retry-After, Cache-Control and the RateLimit fields are already set.
	OnRefusal func(http.ResponseWriter, *http.Request, Decision)
}

// Rule is one limit, with the requests that it counts and whom it counts them against.
type Rule struct {
	// Name must be unique. Hits and overrides follow it across reloads.
	Name string
	// Match lists patterns of the form "[METHOD[,METHOD] ][host]/path[?name=value&name]".
	// A rule without any serves only [Guard.Allow] and [Control.Check].
	Match []string
	Limit Limit

	// By lists the parts of the key: "ip" (the default), "network", "user", "path",
	// "all", "field:NAME", "header:NAME", "cookie:NAME" and "text:NAME".
	By []string
	// Key computes the key in place of By. With "" the request counts by address.
	Key func(*http.Request) string

	// Refund lists the statuses ("409") and classes ("4xx") of the app's answer
	// that give the hit back. Nil means none, or 4xx and 5xx for a rule by text.
	Refund []string
	Mode   Mode

	// Message replaces the built-in text of a refusal. "{seconds}" is the wait.
	Message string
	// Messages does so by the visitor's language. Those who read none of them get
	// Message, else the English one, else the first.
	Messages []Message

	// QueryOnly says that the app reads the patterns' fields from the URL alone,
	// so that matching needs no body.
	QueryOnly bool
	// MinText is the length below which a text is compared only with those from
	// the same address: 20 characters by default.
	MinText int
}

// Mode says whether a rule refuses.
type Mode string

const (
	// Enforce refuses what is over the limit. It is the default.
	Enforce Mode = "enforce"
	// Observe counts and reports, and refuses nothing.
	Observe Mode = "observe"
)

// Message is the Text of a refusal in one Language, which is a tag such as "ja".
type Message = refusal.Text

// Ban blocks an address for a while once it has been refused so often. The zero
// Ban is off.
type Ban struct {
	After Limit
	For   time.Duration
}

// Validate returns nil, or every mistake in c as [Mistakes].
func (c Config) Validate() error {
	_, err := compile(c)
	return err
}

// Mistake is one wrong value.
type Mistake struct {
	// Field is the value's path as the configuration file spells it, such as
	// "rules[2].limit".
	Field string
	// Problem names the value, what is wrong with it, and the remedy.
	Problem string
}

// Mistakes is the error for wrong values. It lists all of them.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = mistake.Field + ": " + mistake.Problem
	}
	return strings.Join(lines, "\n")
}
