// These tests meet the guard as a visitor does, in a real browser.
package visitor

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/slowmode/slowmode/internal/testenv"
)

// stoppedClock makes a page's time stand still until the test moves it. Timers
// keep their real pace, so a jump is also what a background tab sees.
const stoppedClock = `
Date.now = () => 1e12 + Number(localStorage.elapsed ?? 0);
AbortSignal.timeout = (ms) => {
	const controller = new AbortController(), end = Date.now() + ms;
	setInterval(() => Date.now() >= end && controller.abort(), 20);
	return controller.signal;
};`

// watcher records what the page's code could observe, and what went wrong in it.
// It answers a confirm() with no, until the test sets agrees.
const watcher = `
window.$ = (selector) => document.querySelector(selector);
window.events = [];
for (const name of ["sending", "wait", "ready"]) addEventListener("slowmode:" + name, (e) => {
	events.push(name);
	if (e.detail) window.detail = e.detail;
});
window.confirms = 0;
window.confirm = () => (confirms++, window.agrees ?? false);
addEventListener("pageshow", (e) => window.fromCache = e.persisted);
addEventListener("securitypolicyviolation", (e) => reportError(new Error("policy violation: " + e.violatedDirective)));`

// message is the element directly under the form.
const message = "form + .slowmode-message"

type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab starts a browser whose clock stands still.
func newTab(t *testing.T) *tab {
	t.Helper()
	b := newRealTimeTab(t)
	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: stoppedClock})
	return b
}

// newRealTimeTab starts a browser. An uncaught exception or a breach of a content policy fails the test.
func newRealTimeTab(t *testing.T) *tab {
	t.Helper()
	b := &tab{t, testenv.Browser(t)}
	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watcher})

	ctx, stop := context.WithCancel(b.ctx)
	console := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			if m.IsException() {
				t.Errorf("in the page: %s", m)
			}
		}
	})
	t.Cleanup(func() {
		stop()
		reading.Wait()
	})
	return b
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

func (b *tab) run(script string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](script))
}

func (b *tab) value(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
}

// expect waits until a JavaScript expression, as a string, is want. It outlasts navigations.
func (b *tab) expect(expression string, want any) {
	b.t.Helper()
	b.match(expression, "^"+regexp.QuoteMeta(fmt.Sprint(want))+"$")
}

// match waits until an expression matches a pattern, and returns the submatches.
func (b *tab) match(expression, pattern string) (found []string) {
	b.t.Helper()
	var got string
	var err error
	defer func() {
		if found == nil {
			b.t.Logf("last seen: %q, %v", got, err)
		}
	}()
	testenv.Eventually(b.t, expression+" to match "+pattern, func() bool {
		if got, err = b.value(expression); err == nil {
			found = regexp.MustCompile(pattern).FindStringSubmatch(got)
		}
		return found != nil
	})
	return found
}

// number is match for a pattern whose first group is a number.
func (b *tab) number(expression, pattern string) int {
	b.t.Helper()
	n, err := strconv.Atoi(b.match(expression, pattern)[1])
	if err != nil {
		b.t.Fatal(err)
	}
	return n
}

func el(selector string) string   { return fmt.Sprintf("$(%q)", selector) }
func text(selector string) string { return el(selector) + ".textContent" }

// expectButton waits until a button has a label and is, or is not, disabled.
func (b *tab) expectButton(selector, label string, disabled bool) {
	b.t.Helper()
	b.expect(fmt.Sprintf("[%[1]s.textContent || %[1]s.value, %[1]s.disabled]", el(selector)), fmt.Sprint(label, ",", disabled))
}

// locate scrolls to an element of the loaded page, and returns its middle.
func (b *tab) locate(selector string) (x, y float64) {
	b.t.Helper()
	found := b.match(fmt.Sprintf(`(async (e) => {
		if (document.readyState !== "complete" || !e.checkVisibility()) return;
		e.scrollIntoView({block: "center", behavior: "instant"});
		await new Promise((painted) => requestAnimationFrame(() => requestAnimationFrame(painted)));
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`, el(selector)), `^([\d.]+),([\d.]+)$`)
	x, _ = strconv.ParseFloat(found[1], 64)
	y, _ = strconv.ParseFloat(found[2], 64)
	return x, y
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.locate(selector)))
}

// secondClick is the second half of a double click.
func (b *tab) secondClick(selector string) {
	b.t.Helper()
	x, y := b.locate(selector)
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

func (b *tab) doubleClick(selector string) {
	b.t.Helper()
	x, y := b.locate(selector)
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// write types at the end of a field.
func (b *tab) write(selector, keys string) {
	b.t.Helper()
	b.locate(selector)
	b.run(el(selector) + ".focus(); getSelection().modify('move', 'forward', 'documentboundary')")
	b.do(chromedp.KeyEvent(keys))
}

// pass moves the page's clock.
func (b *tab) pass(seconds int) {
	b.t.Helper()
	b.run(fmt.Sprintf("localStorage.elapsed = Number(localStorage.elapsed ?? 0) + %d", seconds*1000))
}

func (b *tab) speak(language string) {
	b.t.Helper()
	call(b, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: network.Headers{"Accept-Language": language}})
}

// screenshot checks that the page fits a phone, and takes it there and on a desktop.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(360, 640))
	b.expect("document.documentElement.scrollWidth <= 360", true)
	testenv.Screenshot(b.t, b.ctx, name+"-narrow")
	b.do(chromedp.EmulateViewport(900, 640))
	testenv.Screenshot(b.t, b.ctx, name)
}
