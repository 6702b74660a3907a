package slowmode_test

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/store"
)

func (s *site) allow(rule, key string) slowmode.Decision {
	s.t.Helper()
	d, err := s.Allow(s.t.Context(), rule, key)
	check(s.t, err)
	return d
}

func TestAllowSharesItsCountWithRequests(t *testing.T) {
	c := rules(rule("post", "POST /post", "1 per 1m"), rule("login", "POST /login", "1 per 1m", "field:email"), rule("off", "/off", "1 per 0s"))
	c.Exempt = []string{"203.0.113.1"}
	onBothStores(t, c, func(t *testing.T, s *site) {
		s.expect(200, "POST /post")
		s.expect(200, "POST /post", "From: [2001:db8::1]")
		s.expect(200, "POST /login email=a@x.org")
		pass(1500 * time.Millisecond)
		for _, spent := range [][2]string{{"post", visitor}, {"post", visitor + ":80"}, {"post", "2001:DB8::2"}, {"login", " A@x.org"}} {
			equal(t, spent[1], s.allow(spent[0], spent[1]).RetryAfter, 58500*time.Millisecond)
		}
		for _, key := range []string{"user:7", "User:7", ""} {
			equal(t, "first for "+key, s.allow("post", key).Allowed, true)
			equal(t, "second for "+key, s.allow("post", key).Allowed, false)
		}
		for range 2 {
			equal(t, "exempt", s.allow("post", "203.0.113.1").Allowed, true)
			equal(t, "off", s.allow("off", visitor).Allowed, true)
		}
		_, err := s.Allow(t.Context(), "nope", visitor)
		equal(t, "unknown rule", errors.Is(err, slowmode.ErrUnknownRule), true)
	})
}

func TestRefundWorksOnce(t *testing.T) {
	onBothStores(t, rules(rule("post", "/post", "2 per 1m")), func(t *testing.T, s *site) {
		first, _, refused := s.allow("post", "k"), s.allow("post", "k"), s.allow("post", "k")
		for _, d := range []slowmode.Decision{first, first, refused, {}} {
			check(t, s.Refund(t.Context(), d))
		}
		again := s.allow("post", "k")
		equal(t, "the refunded hit is free", again.Allowed, true)
		equal(t, "its twin is not", s.allow("post", "k").Allowed, false)
		check(t, s.Refund(t.Context(), again))
		equal(t, "a new hit in the same millisecond can be refunded", s.allow("post", "k").Allowed, true)
	})
}

func TestAllowAllocatesNothing(t *testing.T) {
	s := newSite(t, rules(rule("tight", "/a", "1 per 1h"), rule("loose", "/b", "10000 per 1ms")))
	ctx := t.Context()
	for _, name := range []string{"tight", "loose"} {
		equal(t, name, testing.AllocsPerRun(100_000, func() { _, _ = s.Allow(ctx, name, visitor) }), 0)
	}
}

func TestLibraryCompilesNoDriverMetricsOrJWT(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	check(t, err)
	equal(t, "the list is whole", strings.Contains(string(deps), "net/http\n"), true)
	equal(t, "heavy import", regexp.MustCompile(`.*(sqlite|pgx|mysql|redis|prometheus|jwt).*`).FindString(string(deps)), "")
}

// failing is a store that can be switched off.
type failing struct {
	store.Memory
	down atomic.Bool
}

func (f *failing) Update(ctx context.Context, keys []store.Key, edit func(time.Time, []store.Row)) error {
	if f.down.Load() {
		return errors.New("connection refused")
	}
	return f.Memory.Update(ctx, keys, edit)
}

func TestOutageUnderRefuseSparesRulesThatObserve(t *testing.T) {
	c, f := rules(rule("post", "POST /post", "1 per 1m"), rule("watch", "POST /watch", "1 per 1m")), new(failing)
	c.Rules[1].Mode, c.Store, c.OnStoreError = slowmode.Observe, f, "refuse"
	s := newSite(t, c)
	f.down.Store(true)
	equal(t, "Retry-After", s.expect(503, "POST /post").Header().Get("Retry-After"), "1")
	_, err := s.Allow(t.Context(), "post", "k")
	equal(t, "unavailable", errors.Is(err, slowmode.ErrUnavailable), true)
	s.expect(200, "POST /watch")
	equal(t, "Allow", s.allow("watch", "k").Allowed, true)
	d, _, err := s.Control().Check(t.Context(), slowmode.Check{Rule: "watch", Key: []string{"k"}})
	equal(t, "Check", d.Allowed && err == nil, true)
}

func TestRefundWorksOnceInAnOutageUnderAllow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, f := rules(rule("post", "/post", "2 per 1m")), new(failing)
		c.Store, c.OnStoreError = f, "allow"
		s := newSite(t, c)
		first, _ := s.allow("post", "k"), s.allow("post", "k")
		f.down.Store(true)
		check(t, errors.Join(s.Refund(t.Context(), first), s.Refund(t.Context(), first)))
		f.down.Store(false)
		pass(time.Second)
		equal(t, "one is free", s.allow("post", "k").Allowed, true)
		equal(t, "two are free", s.allow("post", "k").Allowed, false)
	})
}

func TestRefundsEraseNobodysHits(t *testing.T) {
	c := rules(rule("post", "/post", "1 per 1h"))
	c.MaxMemory = 1 << 20
	s := newSite(t, c)
	s.allow("post", "honest")
	for range 100_000 {
		check(t, s.Refund(t.Context(), s.allow("post", "looping")))
	}
	equal(t, "allowed again", s.allow("post", "honest").Allowed, false)
}
