package apps

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

// wiki is DokuWiki behind its recipe, set up as the docs say.
type wiki struct {
	*testenv.Wiki
	guard *testenv.Guard
}

func TestDokuWiki(t *testing.T) {
	site := testenv.DokuWiki(t)
	testenv.WriteFile(t, filepath.Join(site.Conf, "local.protected.php"), documentedPHP(t, "dokuwiki.md"))
	w := wiki{site, runRecipe(t, "dokuwiki", site.URL)}
	newVisitor(t, w.guard, "127.2.0.1").expect(302, save("start", "Welcome."))

	t.Run("save flood", w.saveFlood)
	t.Run("revert flood", w.revertFlood)
	t.Run("sign-up flood", w.signUpFlood)
	t.Run("copy-paste", w.copyPaste)
	t.Run("logins", w.logins)
	t.Run("second visitor", w.secondVisitor)
}

// changesFrom counts the entries with a visitor's address in the pages' change logs.
func (w wiki) changesFrom(v *visitor) (n int) {
	logs, err := filepath.Glob(filepath.Join(w.Data, "meta", "[^_]*.changes"))
	if err != nil {
		v.t.Fatal(err)
	}
	for _, log := range logs {
		n += strings.Count(readFile(v.t, log), "\t"+v.ip+"\t")
	}
	return n
}

func save(page, text string, more ...string) request {
	return form("/doku.php", append(more, "id", page, "do[save]", "1", "wikitext", text)...)
}

// logIn returns the token that a user's changes must carry.
func (w wiki) logIn(v *visitor, name string) (token string) {
	v.expect(302, form("/doku.php", "do", "login", "u", name, "p", name+"pass"))
	return between(v.t, v.expect(200, get("/doku.php?id=start&do=edit")).body, `name="sectok" value="`, `"`)
}

var saveRoutes = []struct {
	name string
	send func(page, text string) request
}{
	{"do[save]", func(page, text string) request { return save(page, text) }},
	{"do=save at the root", func(page, text string) request { return form("/?do=save", "id", page, "wikitext", text) }},
	{"do=SA-VE", func(page, text string) request { return form("/doku.php", "do", "SA-VE", "id", page, "wikitext", text) }},
	{"do[s.ave_x]", func(page, text string) request {
		return form("/doku.php/x", "do[s.ave_x]", "", "id", page, "wikitext", text)
	}},
	{"header", func(page, text string) request {
		return form("/doku.php", "id", page, "wikitext", text).with("X-DokuWiki-Do", "Sa ve")
	}},
	{"header with underscores", func(page, text string) request {
		return form("/doku.php", "id", page, "wikitext", text).with("X_DokuWiki_Do", "save")
	}},
	{"header with dots", func(page, text string) request {
		return form("/doku.php", "id", page, "wikitext", text).with("X.DokuWiki.Do", "save")
	}},
	{"text in prefix", func(page, text string) request { return form("/doku.php", "do", "save", "id", page, "prefix", text) }},
	{"multipart", func(page, text string) request {
		return multipartForm("/doku.php", "", "", "", "wikitext", text, "id", page, "do[save]", "1")
	}},
	{"XML-RPC", func(page, text string) request {
		return xmlrpc("/lib/exe/xmlrpc.php", "wiki.putPage", "<value>"+page+"</value>|<value>"+text+"</value>|<value><struct></struct></value>")
	}},
}

// spamPage is a page, and a text, that no other request has.
func spamPage(v *visitor, i int) (page, text string) {
	return fmt.Sprintf("spam-%s-%d", v.ip, i), fmt.Sprintf("Offer number %d from the address %s", i, v.ip)
}

func (w wiki) saveFlood(t *testing.T) {
	flood := func(bot *visitor, nth func(i int) request) {
		refusals := bot.flood(30, nth)
		equal(bot.t, "changes stored", w.changesFrom(bot), 20)
		equal(bot.t, "refusals", len(refusals), 10)
	}
	for n, route := range saveRoutes {
		t.Run(route.name, func(t *testing.T) {
			bot := newVisitor(t, w.guard, fmt.Sprint("127.1.1.", n+1))
			flood(bot, func(i int) request { return route.send(spamPage(bot, i)) })
		})
	}
	t.Run("all routes share one limit", func(t *testing.T) {
		bot := newVisitor(t, w.guard, "127.1.2.1")
		flood(bot, func(i int) request { return saveRoutes[i%len(saveRoutes)].send(spamPage(bot, i)) })
	})
	t.Run("deleting by GET", func(t *testing.T) {
		w.plantPages(t, "doomed", 30)
		flood(newVisitor(t, w.guard, "127.1.2.2"), func(i int) request { return get(fmt.Sprint("/doku.php?do=save&id=doomed", i)) })
	})
}

func (w wiki) plantPages(t *testing.T, prefix string, n int) {
	for i := range n {
		testenv.WriteFile(t, filepath.Join(w.Data, "pages", fmt.Sprint(prefix, i, ".txt")), "Some text.")
	}
}

func (w wiki) revertFlood(t *testing.T) {
	w.plantPages(t, "reverted", 30)
	vandal := newVisitor(t, w.guard, "127.1.3.1")
	token := w.logIn(vandal, "bob")
	vandal.flood(30, func(i int) request { return get(fmt.Sprintf("/doku.php?do=re-vert&id=reverted%d&sectok=%s", i, token)) })
	equal(t, "changes stored", w.changesFrom(vandal), 20)
}

func (w wiki) signUpFlood(t *testing.T) {
	for n, spell := range []func(fields ...string) request{
		func(fields ...string) request { return form("/doku.php", append(fields, "do", "register")...) },
		func(fields ...string) request { return form("/?do[Regis-ter]", fields...) },
		func(fields ...string) request { return form("/doku.php", fields...).with("X-DokuWiki-Do", "register") },
	} {
		bot := newVisitor(t, w.guard, fmt.Sprint("127.1.4.", n+1))
		bot.expect(200, get("/doku.php?do=register")) // Showing the form costs nothing.
		prefix := fmt.Sprintf("bot%dx", n)
		refusals := bot.flood(12, func(i int) request {
			name := fmt.Sprint(prefix, i)
			return spell("save", "1", "login", name, "fullname", "Bot", "email", "bot@example.test", "pass", "secret", "passchk", "secret")
		})
		equal(t, "refusals", len(refusals), 7)
		equal(t, "new users", strings.Count(readFile(t, filepath.Join(w.Conf, "users.auth.php")), "\n"+prefix), 5)
	}

	bot := newVisitor(t, w.guard, "127.1.4.10")
	reset := form("/doku.php", "do", "resendpwd", "save", "1", "login", "nobody")
	for range 5 {
		bot.expect(200, reset)
	}
	bot.refusedBy("password-resets", reset)
}

func (w wiki) copyPaste(t *testing.T) {
	from := func(n int) *visitor { return newVisitor(t, w.guard, fmt.Sprint("127.1.5.", n)) }
	const spam = "Cheap watches at watches.example.test, today only"
	from(1).expect(302, save("pasted1", spam, "prefix", "."))
	refused := from(2).refusedBy("copy-paste", save("pasted2", strings.ToUpper(spam), "prefix", "Another introduction."))
	equal(t, "code", refused.Code, "DUPLICATE")

	const hidden = "Cheap bags at bags.example.test, today only"
	from(3).expect(302, form("/doku.php", "do", "save", "id", "pasted3", "prefix", hidden))
	from(4).refusedBy("copy-paste-whole-page", form("/doku.php", "do", "save", "id", "pasted4", "prefix", hidden))

	// An editor may preview, meet a conflict, save, and edit the same section again.
	const intro, section = "The introduction, which stays as it is.", "A section that an honest editor is working on"
	editor := from(5)
	editor.expect(302, save("honest", "A first draft of the page"))
	editor.expect(200, form("/doku.php", "id", "honest", "do[preview]", "1", "wikitext", section, "prefix", intro))
	editor.expect(200, save("honest", section, "prefix", intro, "date", "1"))
	editor.expect(302, save("honest", section, "prefix", intro))
	editor.expect(302, save("honest", section+", with more", "prefix", intro))
}

func (w wiki) logins(t *testing.T) {
	guesser := newVisitor(t, w.guard, "127.1.6.1")
	for range 5 {
		guesser.expect(403, form("/doku.php", "u", "alice", "p", "guess"))
		guesser.expect(403, get("/?u=alice&p=guess"))
	}
	guesser.refusedBy("failed-logins", get("/feed.php?u=bob&p=guess"))

	// Two kinds of guess that get no 403.
	redirected := get("/doku.php?do=redirect&u=nobody&p=guess")
	basic := get("/doku.php").with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("nobody:guess")))
	sly := newVisitor(t, w.guard, "127.1.6.2")
	for range 30 {
		sly.expect(302, redirected)
		sly.expect(200, basic)
	}
	sly.refusedBy("login-attempts", redirected)
	sly.refusedBy("http-logins", basic)

	// One address cannot lock alice out; many together are stopped.
	w.logIn(newVisitor(t, w.guard, "127.2.0.2"), "alice")
	for i := range 20 {
		newVisitor(t, w.guard, fmt.Sprint("127.1.7.", i+1)).expect(403, form("/doku.php", "u", "Alice", "p", "guess"))
	}
	newVisitor(t, w.guard, "127.1.6.3").refusedBy("failed-logins-per-account", form("/doku.php", "u", "alice", "p", "guess"))
}

func (w wiki) secondVisitor(t *testing.T) {
	bot := newVisitor(t, w.guard, "127.1.9.1")
	defer bot.hammer(func(i int) request { return saveRoutes[i%len(saveRoutes)].send(spamPage(bot, i)) })()
	testenv.Eventually(t, "the flood to reach its limit", func() bool { return w.changesFrom(bot) >= 20 })

	bob := newVisitor(t, w.guard, "127.2.0.3")
	token := w.logIn(bob, "bob")
	bob.expect(302, save("calm", "A page written in the middle of a flood", "sectok", token).with("X-Forwarded-For", "192.0.2.1"))
	equal(t, "bob's changes", w.changesFrom(bob), 1)

	report := strings.Repeat("%PDF and so on\n", 200_000)
	bob.expect(200, multipartForm("/lib/exe/mediamanager.php", "upload", "form.pdf", report, "ns", "", "sectok", token))
	bob.expect(200, post("/lib/exe/ajax.php?call=mediaupload&qqfile=script.pdf&sectok="+token, "application/octet-stream", report))
	for _, name := range []string{"form.pdf", "script.pdf"} {
		equal(t, name+" arrived whole", readFile(t, filepath.Join(w.Data, "media", name)) == report, true)
	}

	equal(t, "the flood's changes", w.changesFrom(bot), 20)
}
