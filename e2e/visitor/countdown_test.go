package visitor

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/refusal"
)

// countingDown returns a form with a draft whose press was just refused.
func countingDown(t *testing.T, body string, rule slowmode.Rule) (*site, *tab) {
	t.Helper()
	b := newTab(t)
	s := newSite(t, body, "", rule)
	b.open(s.URL)
	b.write("#text", "my draft")
	s.spend()
	b.click("#send")
	b.expect("events", "sending,wait")
	return s, b
}

func TestCountdown(t *testing.T) {
	s, b := countingDown(t, plainForm, cooldown)
	seconds := b.number(text(message), cooldownPattern)
	b.expect("[detail.code, detail.rule, detail.seconds, detail.message]", fmt.Sprintf("RATE_LIMITED,post,%d,%s", seconds, cooldownText(seconds)))
	b.expect("getComputedStyle("+el(message)+").color", "rgb(211, 47, 47)")
	b.expect(el(message)+".role", "alert")

	b.pass(1)
	b.expect(text(message), cooldownText(seconds-1))
	b.expect(el(message)+".role", "timer") // which screen readers do not read out again

	b.write("#line", "more\r")
	b.pass(seconds - 2)
	b.expect(text(message), cooldownText(1))
	b.expectButton("#send", "Wait 1 s", true)
	s.expectPosts()

	s.waitOut(b, 1)
	b.expectButton("#send", "Send", false)
	b.expect(`[$("#send").innerHTML, $(".slowmode-message"), events]`, "<b>Send</b>,,sending,wait,ready")
	b.click("#send")
	s.expectPosts("text=my+draft")
}

func TestCountdownRunsByItself(t *testing.T) {
	b := newRealTimeTab(t)
	s := newSite(t, scriptedForm, byScript)
	s.intercept("/post", func(w http.ResponseWriter, r *http.Request) bool {
		refusal.New(refusal.RateLimited, "post", nil).Write(w, r, time.Second)
		return true
	})
	b.open(s.URL)
	b.click("#send")
	b.expect("events", "sending,wait,ready")
	b.expect("document.activeElement.id", "send") // disabling it took the focus away
}

func TestCountdownOutlivesReloadAndBack(t *testing.T) {
	const secrets = `<input id="password" type="password"><input id="card" autocomplete="cc-number"></form>`
	s, b := countingDown(t, strings.Replace(plainForm, "</form>", secrets, 1), cooldown)
	seconds := b.number(text(message), cooldownPattern)
	b.write("#password", "secret")
	b.write("#card", "secret")
	b.write("#line", "my title")
	b.write("#text", ", longer")
	b.expect(`sessionStorage.slowmode.includes("secret")`, false)

	b.pass(3)
	b.do(chromedp.Reload())
	b.expect(text(message), cooldownText(seconds-3))
	b.expect(`[$("#send").disabled, $("#line").value, $("#text").value]`, "true,my title,my draft, longer")

	b.open(s.URL + "/elsewhere")
	b.expect(el("#text")+".value", "") // the draft belongs to its own page
	b.pass(4)
	b.run("history.back()")
	b.expect("location.pathname", "/")
	b.expect(text(message), cooldownText(seconds-7))

	b.pass(seconds)
	b.expectButton("#send", "Send", false)
	b.expect("sessionStorage.slowmode", "{}") // the draft is not kept
}

func TestPagesRestyleTheMessage(t *testing.T) {
	_, b := countingDown(t, `<link rel="stylesheet" href="/page.css">`+plainForm, cooldown)
	b.expect("getComputedStyle("+el(message)+").color", "rgb(0, 128, 0)")
}

func TestLongWait(t *testing.T) {
	rule := cooldown
	rule.Limit, rule.Message = slowmode.Every(2*time.Hour), "<i>Slow</i> down."
	_, b := countingDown(t, plainForm, rule)
	seconds := b.number("detail.seconds", `(\d+)`)
	b.pass(seconds - 3661)
	b.expect(text(message), "<i>Slow</i> down. (1:01:01)")
	b.expectButton("#send", "Wait 1:01:01", true)

	b.write("#text", " changed")
	b.expectButton("#send", "Send", false)
	b.pass(3600)
	b.expect(text(message), "<i>Slow</i> down. (1:01)")
	b.click("#send") // the guard still says no
	b.match(text("#send"), `^Wait [12]:\d\d:\d\d$`)
	b.expect(`document.querySelectorAll(".slowmode-message").length`, 1)
}

func TestBlockWithNoEnd(t *testing.T) {
	b := newTab(t)
	s := newSite(t, plainForm, "", cooldown)
	if _, err := s.guard.Control().Block(t.Context(), "test", "127.0.0.1", 0); err != nil {
		t.Fatal(err)
	}
	b.open(s.URL)
	b.click("#send")
	b.expect(text(message), "Your address is blocked. Please contact the site's owner.")
	b.write("#text", "changed")
	b.expectButton("#send", "Send", false)
}
