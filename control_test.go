package slowmode_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/store"
)

var cooldown = rules(rule("post", "POST /post", "1 per 5s"))

func every(d time.Duration) slowmode.Override {
	limit := slowmode.Every(d)
	return slowmode.Override{Limit: &limit}
}

func TestChangedLimitAppliesToHitsAlreadyMade(t *testing.T) {
	for name, change := range map[string]func(*site) error{
		"override": func(s *site) error { return s.Control().Override(s.t.Context(), "", "post", every(30*time.Second)) },
		"reload": func(s *site) error {
			return s.Reload(rules(rule("new", "/new", "off"), rule("post", "POST /post", "1 per 30s")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, cooldown, func(t *testing.T, s *site) {
				s.expect(200, "POST /post")
				pass(10 * time.Second)
				check(t, change(s))
				s.expectWait(20, "POST /post")
				if s.Reload(rules(rule("", "nonsense", "off"))) == nil {
					t.Error("a wrong Config was taken")
				}
				s.expectWait(20, "POST /post")
			})
		})
	}
}

func TestOverrideEndsAndLapses(t *testing.T) {
	onBothStores(t, cooldown, func(t *testing.T, s *site) {
		c := s.Control()
		off := every(0)
		off.For = 15 * time.Minute
		check(t, c.Override(t.Context(), "192.0.2.9", "post", off))
		pass(15*time.Minute - time.Millisecond)
		s.expect(200, "POST /post")
		s.expect(200, "POST /post")
		pass(time.Millisecond)
		s.expect(200, "POST /post")
		s.expectWait(5, "POST /post")

		check(t, c.Override(t.Context(), "192.0.2.9", "post", every(time.Minute)))
		check(t, c.Override(t.Context(), "192.0.2.9", "post", slowmode.Override{Mode: slowmode.Observe}))
		check(t, s.Reload(cooldown))
		s.expect(200, "POST /post")
		latest := c.Changes()[0]
		equal(t, "change", latest.From+": "+latest.Before+" to "+latest.After, "192.0.2.9: 1 per 1m to 1 per 1m, observe")

		check(t, s.Reload(rules(rule("post", "POST /post", "1 per 7s"))))
		s.expectWait(7, "POST /post")
		check(t, s.Reload(cooldown))
		equal(t, "overridden after lapsing", c.Rules()[0].Overridden, false)
	})
}

func TestInstancesShareSettingsAndKeepThemOverARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := rules(rule("post", "POST /post", "1 per 5s"), rule("thread", "POST /thread", "1 per 1m"))
		c.Store = new(store.Memory)
		a, b := newSite(t, c), newSite(t, c)
		var operators sync.WaitGroup
		var errs [3]error
		operators.Go(func() { errs[0] = a.Control().Override(t.Context(), "", "post", every(30*time.Second)) })
		operators.Go(func() { errs[1] = b.Control().Override(t.Context(), "", "thread", every(0)) })
		operators.Go(func() { _, errs[2] = b.Control().Block(t.Context(), "", "198.51.100.0/24", 0) })
		operators.Wait()
		check(t, errors.Join(errs[:]...))
		a.expect(200, "POST /post")
		pass(time.Second)
		for _, s := range []*site{a, b, newSite(t, c)} {
			states := s.Control().Rules()
			equal(t, "limits", fmt.Sprint(states[0].Limit, ", ", states[1].Limit), "1 per 30s, off")
			s.expect(429, "POST /post")
			equal(t, "code", s.expect(429, "POST /thread", "From: 198.51.100.7").Code, "BLOCKED")
		}
		check(t, b.Control().Reset(t.Context(), "", "post", "::ffff:"+visitor))
		pass(time.Second)
		a.expect(200, "POST /post")
	})
}

func TestWrongChangesNameTheirFieldAndChangeNothing(t *testing.T) {
	c, ctx := newSite(t, cooldown).Control(), t.Context()
	_, blockErr := c.Block(ctx, "", "example.org", 0)
	for field, err := range map[string]error{
		"limit":   c.Override(ctx, "", "post", slowmode.Override{Limit: &slowmode.Limit{Count: 5}}),
		"mode":    c.Override(ctx, "", "post", slowmode.Override{Mode: "watch"}),
		"for":     c.Override(ctx, "", "post", slowmode.Override{Mode: slowmode.Observe, For: -time.Hour}),
		"id":      c.ResetID(ctx, "", "post", "zz"),
		"key":     c.Reset(ctx, "", "post", "one", "too many"),
		"address": blockErr,
	} {
		if m, ok := errors.AsType[slowmode.Mistakes](err); !ok || m[0].Field != field {
			t.Errorf("%s: %v", field, err)
		}
	}
	equal(t, "unknown rule", errors.Is(c.ClearOverride(ctx, "", "nope"), slowmode.ErrUnknownRule), true)
	equal(t, "changes", len(c.Changes()), 0)
}

func TestBlocks(t *testing.T) {
	c := rules(rule("post", "POST /api.php?action=post", "9 per 5s"))
	c.Exempt = []string{"192.0.2.99"}
	onBothStores(t, c, func(t *testing.T, s *site) {
		for address, d := range map[string]time.Duration{"192.0.2.0/24": time.Minute, "2001:db8::1": 0} {
			_, err := s.Control().Block(t.Context(), "", address, d)
			check(t, err)
		}
		start := time.Now()
		equal(t, "code", s.expectWait(59, "POST /api.php action=post").Code, "BLOCKED")
		equal(t, "held for", time.Since(start), time.Second)
		s.expect(200, "POST /api.php action=search")
		s.expect(200, "POST /api.php?action=post", "From: 192.0.2.99")
		s.expect(429, "POST /api.php?action=post", "From: [2001:db8::2]")
		d, err := s.Allow(t.Context(), "post", visitor)
		check(t, err)
		equal(t, "Allow", d.Code(), "BLOCKED")

		pass(58 * time.Second)
		s.expect(200, "POST /api.php?action=post")
		equal(t, "blocks left", fmt.Sprint(len(s.Control().Blocks()), s.Control().Blocks()[0].Range), "1 2001:db8::/64")
		found, err := s.Control().Unblock(t.Context(), "", "2001:db8::2")
		check(t, err)
		equal(t, "found", found, true)
		s.expect(200, "POST /api.php?action=post", "From: [2001:db8::2]")
	})
}

func TestBans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cooldown
		c.Store, c.Ban = new(store.Memory), slowmode.Ban{After: slowmode.Limit{Count: 3, Per: time.Minute}, For: 10 * time.Minute}
		s := newSite(t, c)
		hammer := func(headers ...string) (codes string) {
			s.expect(200, "POST /post", headers...)
			for range 4 {
				codes += s.expect(429, "POST /post", headers...).Code[:1]
			}
			return codes
		}
		equal(t, "a flooder", hammer("Origin: http://example.com"), "RRRB")
		equal(t, "a proxy that is not trusted", hammer("From: 10.0.0.1"), "RRRR")
		equal(t, "sent by another site", hammer("From: 198.51.100.1", "Sec-Fetch-Site: cross-site"), "RRRR")
		equal(t, "linked by another site", hammer("From: 198.51.100.2", "Referer: http://other.example/"), "RRRR")
		s.expect(200, "GET /")

		check(t, s.Close())
		s = newSite(t, c)
		s.expectWait(598, "POST /post")
		equal(t, "listed as a ban", s.Control().Blocks()[0].Ban, true)
		pass(598 * time.Second)
		s.expect(200, "POST /post")
	})
}

func TestHeldRefusalsAreCapped(t *testing.T) {
	onBothStores(t, cooldown, func(t *testing.T, s *site) {
		_, err := s.Control().Block(t.Context(), "", visitor, 0)
		check(t, err)
		answered := make(chan struct{}, 1100)
		for range cap(answered) {
			go func() {
				s.serve(request("POST /post"))
				answered <- struct{}{}
			}()
		}
		pass(time.Second - 1)
		equal(t, "answered at once", len(answered), 1100-1024)
		pass(1)
		equal(t, "answered in all", len(answered), 1100)
	})
}

func TestRefusalsShowNoSecretAndCanBeReset(t *testing.T) {
	c := rules(rule("session", "POST /post", "1 per 1m", "cookie:sid"), slowmode.Rule{Name: "api", Limit: slowmode.Every(time.Minute)})
	onBothStores(t, c, func(t *testing.T, s *site) {
		for _, status := range []int{200, 429, 429} {
			s.expect(status, "POST /post", "Cookie: sid=secret")
		}
		for range 2 {
			_, err := s.Allow(t.Context(), "api", "secret")
			check(t, err)
		}
		top, latest := s.Control().Refusals()
		equal(t, "on top", fmt.Sprint(top[0].Address, " ", top[0].Count, " of ", len(latest)), visitor+" 2 of 3")
		check(t, s.Control().ResetID(t.Context(), "", top[0].Rule, top[0].ID))
		check(t, s.Control().Reset(t.Context(), "", "api", "secret"))
		s.expect(200, "POST /post", "Cookie: sid=secret")
		if shown := fmt.Sprint(top, latest, s.Control().Changes(), s.log.String()); strings.Contains(shown, "secret") {
			t.Errorf("a secret shows in %s", shown)
		}
		refused := s.Control().History().Rules[0].Refused
		equal(t, "the chart's last bucket", refused[len(refused)-1], 2)
	})
}

func TestChecksAndReceipts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := rules(rule("two", "/a", "2 per 1m"), rule("pair", "/b", "9 per 1h", "field:email", "ip"))
		c.Store = new(store.Memory)
		a, b := newSite(t, c).Control(), newSite(t, c).Control()
		both := []slowmode.Check{{Rule: "pair", Key: []string{"A@x.org", visitor}}, {Rule: "two", Key: []string{"k"}}, {Rule: "two", Key: []string{"k"}}}
		var receipts []string
		for _, want := range []string{"true 1 0s", "true 0 0s", "false 0 1m0s"} {
			d, receipt, err := a.Check(t.Context(), both...)
			check(t, err)
			equal(t, "decision", fmt.Sprint(d.Allowed, d.Remaining, d.RetryAfter), want)
			receipts = append(receipts, receipt)
		}
		for i, control := range []*slowmode.Control{b, a, b} {
			refunded, err := control.Redeem(t.Context(), receipts[0])
			check(t, err)
			equal(t, "refunded", refunded, i == 0)
		}
		d, _, err := b.Check(t.Context(), slowmode.Check{Rule: "pair", Key: []string{"a@x.org ", visitor}})
		check(t, err)
		equal(t, "remaining", d.Remaining, 7)

		c.Namespace = "another site"
		if _, err := newSite(t, c).Control().Redeem(t.Context(), receipts[1]); err == nil {
			t.Error("another site took the receipt")
		}
		for i := range receipts[1] {
			forged := []byte(receipts[1])
			forged[i] ^= 1
			for _, receipt := range []string{string(forged), receipts[1][:i]} {
				if _, err := a.Redeem(t.Context(), receipt); err == nil {
					t.Errorf("%q was taken", receipt)
				}
			}
		}
	})
}

func TestExplain(t *testing.T) {
	s := newSite(t, rules(rule("post", "POST /api.php?action=post", "1 per 5s"), rule("other", "POST /other", "1 per 5s"), rule("off", "/**", "off")))
	e, err := s.Control().Explain(request("POST /api.php %61ction=post"))
	check(t, err)
	if r := e.Rules; !r[0].Matched || !strings.Contains(r[0].Keys[0], visitor) || r[1].Matched || r[1].Reason == "" || !strings.Contains(r[2].Reason, "off") {
		t.Errorf("%+v", e)
	}
	if _, err = s.Control().Explain(request("POST /api.php x", "Content-Encoding: br")); err == nil || !strings.Contains(err.Error(), "415") {
		t.Errorf("a compressed body gave %v", err)
	}
	s.expect(200, "POST /api.php?action=post")
}
