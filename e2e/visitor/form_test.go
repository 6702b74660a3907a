package visitor

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/testenv"
)

func TestOnePressSendsOneRequest(t *testing.T) {
	b := newTab(t)
	for _, c := range []struct {
		language, label string
		press           func()
	}{
		{"en-GB", "Sending…", func() { b.doubleClick("#send") }},
		{"ja", "送信中…", func() { b.write("#line", "\r\r\r") }},
		{"TH", "กำลังส่ง…", func() { b.click("#send"); b.click("#send"); b.write("#line", "\r") }},
		{"de", "Sending…", func() { b.run(`for (const _ of "abc") $("form").requestSubmit($("#send"))`) }},
	} {
		s := newSite(t, plainForm, fmt.Sprintf("document.documentElement.lang = %q", c.language))
		resume := s.stall("/.slowmode/wait")
		b.open(s.URL)
		b.write("#text", "hello")
		c.press()
		b.expectButton("#send", c.label, true)
		resume()
		b.expect("document.title", "Stored")
		s.expectPosts("/post action=reply&elements=x&id=7&line=&method=x&submit=yes&text=hello")
	}
}

func TestThePressedButtonCounts(t *testing.T) {
	b := newTab(t)
	s := newSite(t, `<form data-slowmode method="post" action="/post">
		<input id="save" type="submit" name="do" value="Save"> <input id="bare" type="submit">
		<button id="preview" formaction="/preview" name="do" value="preview">Preview</button></form>`, "", cooldown)
	b.open(s.URL)
	b.click("#save")
	b.expect("document.title", "Stored")

	b.open(s.URL)
	b.click("#bare")
	b.match(el("#bare")+".value", `^Wait \d+ s$`)
	b.click("#save")
	b.match(el("#save")+".value", `^Wait \d+ s$`)
	b.expect(el("#bare")+".matches('[value], :disabled')", false)
	b.click("#preview") // no rule holds it back
	b.expect("document.title", "Stored")
	s.expectPosts("/post do=Save", "/preview do=preview")
}

func TestFormAddedLater(t *testing.T) {
	b := newTab(t)
	s := newSite(t, "<template>"+plainForm+"</template>", "", cooldown)
	const add = `document.body.replaceChildren(template.content.cloneNode(true))`
	s.spend()
	b.open(s.URL)
	b.run(`template = $("template");` + add)
	b.click("#send")
	seconds := b.number(text(message), cooldownPattern)

	b.run(add) // as when a framework draws the form anew
	b.pass(1)
	b.expect(text(message), cooldownText(seconds-1))
	b.expect(el("#send")+".disabled", true)
}

func TestThePagesOwnHandlers(t *testing.T) {
	b := newTab(t)
	for name, target := range map[string]string{"form": "document.forms[0]", "document": "document", "window": "window"} {
		t.Log("handler on the", name)
		s := newSite(t, plainForm, `sessionStorage.calls = 0;`+target+`.addEventListener("submit", (e) => {
			if (++sessionStorage.calls == 1) return e.preventDefault();
			e.stopPropagation();
			document.getElementById("line").value += "added";
		})`)
		b.open(s.URL)
		b.click("#send")
		b.expect("[sessionStorage.calls, events.length]", "1,0")
		b.expectButton("#send", "Send", false)

		b.click("#send")
		b.expect("[document.title, sessionStorage.calls]", "Stored,2")
		s.expectPosts("line=added&")
		if _, questions := s.seen(); len(questions) != 1 {
			t.Errorf("the guard was asked %d times", len(questions))
		}
	}
}

func TestOtherFormsAreLeftAlone(t *testing.T) {
	b := newTab(t)
	s := newSite(t, strings.Replace(plainForm, "data-slowmode", "", 1)+
		`<dialog open><form data-slowmode method="dialog"><button id="close">Close</button></form></dialog>`, "")
	b.open(s.URL)
	b.click("#close")
	b.expect(el("dialog")+".open", false)
	b.click("#send")
	b.expect("document.title", "Stored")
	if _, questions := s.seen(); len(questions) != 0 {
		t.Errorf("the guard was asked %v", questions)
	}
}

func TestTheQuestionHoldsOnlyNamedFields(t *testing.T) {
	rule := cooldown
	rule.Match = []string{"POST /post?action=reply", "POST /post?text"}
	b := newTab(t)
	s := newSite(t, plainForm, "", rule)
	s.spend()
	b.open(s.URL)
	b.write("#line", "private")
	b.write("#text", "private")
	b.click("#send")
	b.match(text(message), cooldownPattern)
	if _, questions := s.seen(); len(questions) != 2 || questions[1].Get("form") != "action=reply" || strings.Contains(fmt.Sprint(questions), "private") {
		t.Errorf("the guard was asked %v", questions)
	}
}

func TestFormThatWritesByGet(t *testing.T) {
	rule := cooldown
	rule.Match = []string{"GET /vote?action=up"}
	b := newTab(t)
	s := newSite(t, `<form data-slowmode action="/vote?dropped"><button name="action" value="up">Up</button></form>`, "", rule)
	s.spend()
	b.open(s.URL)
	b.click("button")
	b.match(text(message), cooldownPattern)
}

func TestValidationLeavesTheFormFree(t *testing.T) {
	b := newTab(t)
	s := newSite(t, plainForm, `document.getElementById("text").required = true`)
	resume := s.stall("/.slowmode/wait")
	b.open(s.URL)
	b.click("#send")
	b.expect("events.length", 0)

	b.write("#text", "x")
	b.click("#send")
	b.expectButton("#send", "Sending…", true)
	b.run(el("#text") + `.value = ""`)
	resume()
	b.expectButton("#send", "Send", false)
	s.expectPosts()
}

func TestAFailedQuestionSubmits(t *testing.T) {
	b := newTab(t)
	for name, failure := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"hangs up":   hangUp,
		"is no JSON": func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true },
		"is silent":  func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true },
	} {
		t.Log("the guard", name)
		s := newSite(t, plainForm, "")
		s.intercept("/.slowmode/wait", failure)
		b.open(s.URL)
		b.click("#send")
		if name == "is silent" {
			b.expectButton("#send", "Sending…", true)
			b.pass(2)
		}
		b.expect("document.title", "Stored")
		s.expectPosts("submit=yes")
	}
}

func TestAnAnswerThatIsNoPageFreesTheForm(t *testing.T) {
	b := newTab(t)
	call(b, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "deny"})
	for _, action := range []string{"/post?status=204", "/post?download"} {
		s := newSite(t, strings.Replace(plainForm, "/post", action, 1), "")
		b.open(s.URL)
		b.click("#send")
		s.expectPosts("text=")
		b.expectButton("#send", "Sending…", true)
		b.pass(8)
		b.expectButton("#send", "Send", false)

		b.run("agrees = true")
		b.click("#send")
		s.expectPosts("text=", "text=")
		b.write("#text", "new") // a changed text is no double post
		b.expectButton("#send", "Send", false)
		b.click("#send")
		s.expectPosts("text=", "text=", "text=new")
		b.expect("confirms", 1)
	}
}

func TestASlowAppGetsNoSecondPostUnasked(t *testing.T) {
	b := newTab(t)
	// The page drives itself, since a browser takes no commands while it navigates.
	s := newSite(t, plainForm, `addEventListener("slowmode:ready", () => {
		$("#send").click();
		$("form").requestSubmit();
		sessionStorage.outcome = [confirms, events];
		fetch("/pressed");
	});
	addEventListener("beforeunload", () => localStorage.elapsed = 9000)`)
	resume := s.stall("/post")
	s.intercept("/pressed", func(http.ResponseWriter, *http.Request) bool { resume(); return true })
	b.open(s.URL)
	b.click("#send")
	b.expect("[document.title, sessionStorage.outcome]", "Stored,2,sending,ready")
	s.expectPosts("submit=yes")
}

func TestBackFreesTheForm(t *testing.T) {
	b := newTab(t)
	s := newSite(t, plainForm, "")
	// The browser is free to drop a page from its back/forward cache, and then loads it afresh.
	testenv.Eventually(t, "the form to come back as it was left", func() bool {
		b.open(s.URL)
		b.click("#send")
		b.expect("document.title", "Stored")
		b.run("history.back()")
		cached := b.match("[document.title, fromCache]", "^Form,(true|false)$")[1]
		b.expectButton("#send", "Send", false)
		b.click("#send") // the answer was seen, so nothing is asked
		b.expect("document.title", "Stored")
		return cached == "true"
	})
}

// byScript posts with slowmode.fetch, and has the common bug in its finally.
const byScript = `document.forms[0].addEventListener("submit", async (e) => {
	e.preventDefault();
	try {
		const response = await slowmode.fetch(e.target, "/post", {method: "POST", body: new FormData(e.target, e.submitter)});
		window.outcome = response.status + " " + await response.text();
	} catch (error) {
		window.outcome = error.name;
	} finally {
		document.getElementById("send").disabled = false;
	}
})`

var scriptedForm = strings.Replace(plainForm, "data-slowmode", "", 1)

func TestFetch(t *testing.T) {
	b := newTab(t)
	s := newSite(t, scriptedForm, byScript, cooldown)
	resume := s.stall("/post")
	b.open(s.URL)
	b.write("#text", "hello")
	b.click("#send")
	b.expectButton("#send", "Sending…", true)
	b.write("#line", "\r\r")
	resume()
	b.match("outcome", "^200 .*Stored")
	b.expectButton("#send", "Send", false)

	// The answer came before the double click, or the held key, was over.
	b.secondClick("#send")
	b.run(el("#line") + ".focus()")
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", AutoRepeat: new(true)})
	b.expect("events", "sending,ready")

	b.click("#send")
	seconds := b.number(text(message), cooldownPattern)
	b.match("outcome", `^429 \{"success":false,"code":"RATE_LIMITED"`)
	b.expectButton("#send", fmt.Sprintf("Wait %d s", seconds), true)
	b.expect(el("#text")+".value", "hello")
	b.pass(seconds - 1)
	b.expect(text(message), cooldownText(1))
	s.waitOut(b, 1)
	b.expectButton("#send", "Send", false)
	s.expectPosts("submit=yes&text=hello")
}

func TestFetchSharesOnlyTheSameRequest(t *testing.T) {
	b := newTab(t)
	s := newSite(t, scriptedForm, "")
	b.open(s.URL)
	b.expect(`Promise.all(["a=1", "a=1", "a=2"].map(async (body) =>
		(await (await slowmode.fetch($("form"), "/post", {method: "POST", body})).text()).includes("Stored")))`, "true,true,true")
	s.expectPosts("/post", "/post")
	b.expectButton("#send", "Send", false)
}

func TestFetchFailuresLeaveTheFormFree(t *testing.T) {
	b := newTab(t)
	s := newSite(t, scriptedForm, byScript)
	b.open(s.URL)
	b.write("#text", "draft")

	s.intercept("/post", hangUp)
	b.click("#send")
	b.expect("outcome", "TypeError")
	b.expectButton("#send", "Send", false)

	s.intercept("/post", func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "9")
		http.Error(w, "the app's own", http.StatusTooManyRequests)
		return true
	})
	b.click("#send")
	b.expect(text(message), "Wait 9 s")
	b.pass(9)
	b.expectButton("#send", "Send", false)

	s.stall("/post")
	b.click("#send")
	b.expectButton("#send", "Sending…", true)
	b.pass(20)
	b.expectButton("#send", "Send", false)
	b.expect(el("#text")+".value", "draft")
	b.run("events.length = 0")
	b.click("#send") // the request may yet be stored
	b.expect("[confirms, events.length]", "1,0")
}

func TestChangingADuplicateFreesTheForm(t *testing.T) {
	b := newTab(t)
	s := newSite(t, scriptedForm, byScript, noDuplicates)
	b.open(s.URL)
	b.write("#text", "again")
	b.click("#send")
	b.match("outcome", "^200")
	b.click("#send")
	b.match(text(message), "^This text was already posted")
	b.expect(el("#send")+".disabled", true)

	b.write("#text", " and more")
	b.expect(el(message), "null")
	b.click("#send")
	s.expectPosts("text=again", "text=again+and+more")
}

var noDuplicates = slowmode.Rule{Name: "copy-paste", Match: []string{"POST /post"}, By: []string{"text:text"}, Limit: slowmode.Every(10 * time.Minute)}
