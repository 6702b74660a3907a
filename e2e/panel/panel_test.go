package panel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/control"
	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/sqlite"
)

var rules = []slowmode.Rule{
	{Name: "post", Match: []string{"POST /post"}, Limit: slowmode.Every(time.Hour)},
	{Name: "tasks", By: []string{"user"}, Limit: slowmode.Limit{Count: 2, Per: time.Hour}},
}

// allowed asks n times, and returns the last answer.
func (s site) allowed(t *testing.T, rule, key string, n int) (allowed bool) {
	t.Helper()
	for range n {
		d, err := s.Allow(t.Context(), rule, key)
		must(t, err)
		allowed = d.Allowed
	}
	return allowed
}

func TestEditingARule(t *testing.T) {
	s := newSite(t, "", slowmode.Config{Rules: rules})
	p := s.open(t)
	p.want("location.hash", "")

	for field, message := range map[string]string{"count": "whole number", "window": "at most 31 days"} {
		p.enter(in("tasks", "[name="+field+"]"), "-3\r")
		p.sees(in("tasks", ".complaint"), message)
		p.want(`document.querySelector("[aria-invalid]").name`, field)
		p.do(chromedp.KeyEvent(kb.Escape))
		p.counts("[aria-invalid]", 0)
	}
	if changes := s.Control().Changes(); len(changes) > 0 {
		t.Fatalf("wrong values made changes: %v", changes)
	}

	// Another operator saves both rules while this one is in the middle of a number.
	p.enter(in("tasks", "[name=count]"), "４")
	minute := slowmode.Every(time.Minute)
	must(t, s.Control().Override(t.Context(), "other", "tasks", slowmode.Override{Mode: slowmode.Observe}))
	must(t, s.Control().Override(t.Context(), "other", "post", slowmode.Override{Limit: &minute}))
	p.until(`document.querySelector("[name=seconds]").value === "60"`)
	p.do(chromedp.KeyEvent("0"))
	p.want("document.activeElement.value", "４0")
	p.choose(in("tasks", "[name=for]"), "900s")
	p.do(chromedp.KeyEvent("\r"))
	p.sees(in("tasks", ".override"), "Overridden until")
	p.sees(in("tasks", ".limit"), "At most 40 per hour")
	if r := s.Control().Rules()[1]; r.Limit.Count != 40 || r.Mode != slowmode.Observe || time.Until(r.Until) > 15*time.Minute {
		t.Errorf("the rule is %v, %s until %v; want both operators' changes for 15 minutes", r.Limit, r.Mode, r.Until)
	}

	p.click(in("post", "[name=use-count]"))
	p.enter(in("post", "[name=count]"), "3\r")
	p.sees(in("post", ".limit"), "At most 3 per minute")

	s.server.Close()
	p.sees(".notice", "does not answer")
}

func TestResettingAndBlockingUnderAPrefix(t *testing.T) {
	s := newSite(t, "/ops/slowmode", slowmode.Config{Rules: rules})
	const markup = `<img src=x onerror="document.title='ran'">`
	s.allowed(t, "tasks", markup, 9)
	s.allowed(t, "tasks", "\u202enimda", 8) // a browser would draw it as "admin"
	s.allowed(t, "post", "203.0.113.7", 2)
	p := s.open(t)
	p.want("[document.cookie, location.hash, sessionStorage.length, localStorage.length]", ",,0,0")

	p.goTo("refusals")
	p.sees("#top tbody tr", markup)
	p.sees("#top tbody", `\u202enimda`)
	p.counts("main img", 0)
	p.click("#top [name=reset]")
	p.sees(".toasts", markup+" was reset")
	if !s.allowed(t, "tasks", markup, 1) {
		t.Error("the user is still refused after a reset")
	}

	p.click("#top [name=block]")
	p.click("dialog [name=confirm]")
	p.sees(".toasts", "203.0.113.7 is blocked")
	p.goTo("blocks")
	p.enter("[name=address]", "198.51.100.0/33\r")
	p.sees(".complaint", "Nothing was changed")
	p.enter("[name=address]", "198.51.100.0/24\r")
	p.sees("#block-list tbody tr", "198.51.100.0/24")
	if s.allowed(t, "post", "198.51.100.9", 1) {
		t.Error("a blocked range is admitted")
	}
	p.click("#block-list [name=lift]")
	p.counts("#block-list tbody tr", 1)
	if !s.allowed(t, "post", "198.51.100.9", 1) {
		t.Error("the range is still refused after its block was lifted")
	}
}

// storeClock is the clock of a store that is always up.
type storeClock struct{}

func (storeClock) Time() time.Time { return time.Now() }
func (storeClock) Down() bool      { return false }

func TestTheLargestSite(t *testing.T) {
	many := make([]slowmode.Rule, 500)
	for i := range many {
		many[i] = slowmode.Rule{Name: fmt.Sprint("rule-", i), Limit: slowmode.Every(time.Hour)}
	}
	shared := new(store.Memory)
	board, err := control.Open(t.Context(), shared, "", storeClock{}, func() {})
	must(t, err)
	must(t, board.Edit(t.Context(), func(s *control.Settings, now time.Time) error {
		for i := range control.MaxBlocks {
			s.Blocks = append(s.Blocks, control.Block{Range: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 0}), 24), Since: now})
		}
		return nil
	}))
	s := newSite(t, "", slowmode.Config{Rules: many, Store: shared})
	p := s.open(t)

	p.counts(".rule", 12)
	p.click(".pager [name=next]")
	p.sees(".pager", "13–24 of 500")
	s.allowed(t, "rule-40", "203.0.113.7", 5)
	p.click("#refused button")
	p.sees(".rule h3", "rule-40")
	p.counts(".rule", 11)

	p.goTo("blocks")
	p.sees(".pager", "1–25 of 20,000")
	p.enter("[type=search]", "10.40.50.60")
	p.sees("#block-list tbody tr", "10.40.50.0/24")
	p.counts("#block-list tbody tr", 1)
}

func TestASiteWithNothing(t *testing.T) {
	p := newSite(t, "", slowmode.Config{}).open(t)
	for name, text := range map[string]string{"overview": "no rules", "refusals": "Nobody", "blocks": "Nobody", "changes": "Nothing"} {
		p.goTo(name)
		p.sees(".empty", text)
		testenv.Screenshot(t, p.tab, "panel-empty-"+name)
	}
}

func TestEveryPageFitsInEveryLanguage(t *testing.T) {
	const longName = "a_rule_whose_name_has_sixty_four_characters_and_nowhere_to_break"
	s := newSite(t, "", slowmode.Config{Rules: append(rules[:2:2], slowmode.Rule{Name: longName, Limit: slowmode.Every(time.Hour), Mode: slowmode.Observe})})
	s.allowed(t, longName, "2001:db8:1234:5678::1", 40)
	s.allowed(t, "tasks", longName, 9)
	must(t, s.Control().Override(t.Context(), "2001:db8:1234:5678:9abc:def0:1234:5678", "post", slowmode.Override{Mode: slowmode.Observe, For: 24 * time.Hour}))
	_, err := s.Control().Block(t.Context(), "192.0.2.1", "2001:db8:1234:5679::1", 24*time.Hour)
	must(t, err)
	proxied := httptest.NewRequest(http.MethodPost, "/post", nil)
	proxied.RemoteAddr = "10.0.0.2:1000"
	proxied.Header.Set("X-Forwarded-For", "203.0.113.7")
	s.Wrap(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), proxied)

	p := s.open(t)
	for _, c := range []struct{ language, overview, scheme string }{{"ja", "概要", "dark"}, {"th", "ภาพรวม", "light"}, {"en", "Overview", "light"}} {
		_, err := chromedp.Call(p.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: c.scheme}}})
		must(t, err)
		p.choose("[name=language]", c.language)
		p.sees("nav a", c.overview)
		p.sees(".notice", "trusted_proxies: [10.0.0.2]")
		p.want("document.documentElement.lang", c.language)
		for _, name := range []string{"overview", "refusals", "blocks", "changes"} {
			p.goTo(name)
			for _, width := range []int64{375, 1280} {
				p.do(chromedp.EmulateViewport(width, 740))
				p.want("document.documentElement.scrollWidth <= innerWidth", "true")
				testenv.Screenshot(t, p.tab, fmt.Sprintf("panel-%s-%s-%d", name, c.language, width))
			}
			p.want(`/undefined|NaN|[{}]/.exec(document.body.innerText)`, "null")
		}
	}
}

func TestTheStoreGoesDown(t *testing.T) {
	database, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "slowmode.db"))
	must(t, err)
	p := newSite(t, "", slowmode.Config{Rules: rules, Store: database}).open(t)
	p.sees("footer", "hold for every instance")
	must(t, database.Close())
	p.sees(".notice", "goes on from the hits that it has seen")
	p.sees("#store .badge", "Down")
	p.enter(in("post", "[name=seconds]"), "30\r")
	p.sees(in("post", ".complaint"), "The store is down")
	p.want("document.activeElement.value", "30")
	testenv.Screenshot(t, p.tab, "panel-store-down")
}
