// Package panel_test drives the operator's panel in a real browser.
package panel_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/admin"
	"github.com/slowmode/slowmode/internal/testenv"
)

const token = "a+token/like=base64"

// page is a browser's tab. Its methods wait for what they need.
type page struct {
	t   *testing.T
	tab context.Context
}

func newPage(t *testing.T) page { return page{t, testenv.Browser(t)} }

// site is a guard with its panel, in this process.
type site struct {
	*slowmode.Guard
	server *httptest.Server
	url    string
}

func newSite(t *testing.T, prefix string, c slowmode.Config) site {
	t.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	guard, err := slowmode.New(c)
	must(t, err)
	t.Cleanup(func() { guard.Close() })
	handler, err := admin.New(guard, admin.Options{Token: token})
	must(t, err)
	server := httptest.NewServer(http.StripPrefix(prefix, handler))
	t.Cleanup(server.Close)
	return site{guard, server, server.URL + prefix + "/"}
}

// open follows a link that holds the token.
func (s site) open(t *testing.T) page {
	t.Helper()
	p := newPage(t)
	p.do(chromedp.Navigate(s.url + "#token=" + token))
	p.until(`document.querySelector(".tiles")`)
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	must(p.t, chromedp.Do(p.tab, steps...))
}

// eval returns the value of a JavaScript expression as text.
func (p page) eval(format string, args ...any) string {
	p.t.Helper()
	value, err := chromedp.Run(p.tab, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	must(p.t, err)
	return value
}

// want checks a JavaScript expression now.
func (p page) want(expression, want string) {
	p.t.Helper()
	if got := p.eval("%s", expression); got != want {
		p.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (p page) until(format string, args ...any) {
	p.t.Helper()
	condition := fmt.Sprintf(format, args...)
	testenv.Eventually(p.t, condition, func() bool { return p.eval("Boolean(%s)", condition) == "true" })
}

// sees waits until the first element that a selector finds shows a text.
func (p page) sees(selector, text string) {
	p.t.Helper()
	p.until(`(e => e?.checkVisibility() && e.innerText.includes(%q))(document.querySelector(%q))`, text, selector)
}

func (p page) counts(selector string, n int) {
	p.t.Helper()
	p.until(`document.querySelectorAll(%q).length === %d`, selector, n)
}

func (p page) click(selector string) {
	p.t.Helper()
	p.sees(selector, "")
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// enter replaces the text of a field by keyboard. "\r" is the Enter key.
func (p page) enter(selector, keys string) {
	p.t.Helper()
	p.sees(selector, "")
	p.eval(`(e => { e.focus(); e.select(); })(document.querySelector(%q))`, selector)
	p.do(chromedp.KeyEvent(keys))
}

func (p page) choose(selector, value string) {
	p.t.Helper()
	p.eval(`(e => { e.value = %q; for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true})); })(document.querySelector(%q))`,
		value, selector)
}

func (p page) goTo(name string) {
	p.t.Helper()
	p.click(`nav [href="#` + name + `"]`)
	p.sees("main "+map[string]string{"overview": ".tiles", "refusals": "#top", "blocks": "#block-list", "changes": "#change-list"}[name], "")
}

// in selects within a rule's card.
func in(rule string, selector ...string) string {
	return fmt.Sprintf("[data-rule=%q] %s", rule, strings.Join(selector, " "))
}
