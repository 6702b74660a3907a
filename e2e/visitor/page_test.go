package visitor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

func TestRefusalPage(t *testing.T) {
	b := newTab(t)
	s := newSite(t, scriptedForm, "", cooldown)
	b.open(s.URL)
	b.write("#text", "my draft")
	s.spend()
	b.click("#send")
	b.expect("document.title", "Please wait a moment")
	b.expect(`document.documentElement.outerHTML.includes("draft")`, false)

	b.click("#back")
	b.expect(el("#text")+".value", "my draft")
	b.click("#send")
	seconds := b.number(text("#message"), cooldownPattern)
	b.expect(el("#hint")+".hidden", true)
	b.pass(seconds - 1)
	b.expect(text("#message"), cooldownText(1))
	b.expect(text("#clock"), 1)
	b.expectButton("#again", "Send again", true)

	s.waitOut(b, 1)
	b.expect(text("#ready"), "You can send it now.")
	b.screenshot("page-ready")
	b.click("#again")
	b.expect("document.title", "Stored")
	s.expectPosts("submit=yes&text=my+draft")
}

func TestRefusalPageLanguages(t *testing.T) {
	rule := cooldown
	rule.Message = ""
	b := newTab(t)
	s := newSite(t, scriptedForm, "", rule)
	for header, want := range map[string][2]string{
		"fr":             {"en", `^You are posting too fast\. Try again in (\d+) s\.$`},
		"ja-JP,en;q=0.5": {"ja", `あと (\d+) 秒`},
		"th":             {"th", `ใน (\d+) วินาที`},
	} {
		b.speak(header)
		b.open(s.URL)
		s.waitOut(b, 0)
		s.spend()
		b.click("#send")
		seconds := b.number(text("#message"), want[1])
		b.expect("[document.documentElement.lang, document.readyState]", want[0]+",complete")
		b.pass(seconds - 1)
		b.expect(text("#clock"), 1)
		b.screenshot("page-" + want[0])
	}
}

func TestRefusalPageWithoutJavaScript(t *testing.T) {
	b := newRealTimeTab(t)
	call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	s := newSite(t, plainForm, "", cooldown)
	b.open(s.URL)
	s.spend()
	b.do(chromedp.SendKeys("#text", "my draft"), chromedp.SendKeys("#line", "\r"))
	shown := b.match("document.body.innerText", `(?s)Please wait a moment.*Wait \d+ s.*Back button.*reload this page.*`)[0]
	if strings.Contains(shown, "Send again") {
		t.Errorf("a button that cannot work is showing: %q", shown)
	}
	b.screenshot("page-no-script")

	b.run("history.back()")
	b.expect(`document.querySelector("#text").value`, "my draft")
}

func TestDuplicatePage(t *testing.T) {
	b := newTab(t)
	s := newSite(t, plainForm, "", noDuplicates)
	for _, title := range []string{"Stored", "Already posted"} {
		b.open(s.URL)
		b.write("#text", "again")
		b.click("#send")
		b.expect("document.title", title)
	}
	b.match(text("#message"), "^This text was already posted")
	b.screenshot("page-duplicate")

	b.click("#back")
	b.expectButton("#send", "Send", false)
	b.write("#text", " and more")
	b.click("#send")
	s.expectPosts("text=again", "text=again+and+more")
}

func TestAnotherSitesRequestCannotBeSentAgain(t *testing.T) {
	b := newTab(t)
	s := newSite(t, "", "", cooldown)
	other := newSite(t, fmt.Sprintf(`<form method="post" action="%s/post"><button>Go</button></form>`, s.URL), "")
	b.open(other.URL)
	s.spend()
	b.click("button")
	b.match(text("#message"), cooldownPattern)
	b.expect(el("#again"), "null")
}
