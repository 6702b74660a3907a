package apps

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

// blog is WordPress behind its recipe, set up as the docs say.
type blog struct {
	*testenv.Blog
	guard *testenv.Guard
}

// lenient opens WordPress as far as a site can, so that every refusal is
// slowmode's: REST takes anonymous comments, and 127.1.x.x is spared the
// 15 seconds that WordPress wants between comments.
const lenient = `<?php
add_filter('rest_allow_anonymous_comments', '__return_true');
add_filter('comment_flood_filter', fn ($flood) => $flood && !str_starts_with($_SERVER['REMOTE_ADDR'], '127.1.'), 99);
`

func TestWordPress(t *testing.T) {
	listen := testenv.FreeAddr(t)
	site := testenv.WordPress(t, "http://"+listen)
	testenv.WriteFile(t, filepath.Join(site.Plugins, "slowmode.php"), documentedPHP(t, "wordpress.md"))
	testenv.WriteFile(t, filepath.Join(site.Plugins, "lenient.php"), lenient)
	b := blog{site, runRecipe(t, "wordpress", site.URL, "--listen", listen)}

	t.Run("sign-up flood and kill -9", b.signUpFlood)
	t.Run("mistyped sign-ups", b.mistypedSignUps)
	t.Run("comment flood", b.commentFlood)
	t.Run("multicall", b.multicall)
	t.Run("copy-paste", b.copyPaste)
	t.Run("logins", b.logins)
	t.Run("password resets", b.passwordResets)
	t.Run("second visitor", b.secondVisitor)
}

func (b blog) count(t *testing.T, from string, args ...any) (n int) {
	t.Helper()
	if err := b.DB.QueryRow("SELECT COUNT(*) FROM "+from, args...).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func (b blog) usersLike(t *testing.T, prefix string) int {
	return b.count(t, "wp_users WHERE user_login LIKE ?", prefix+"%")
}

func (b blog) commentsFrom(v *visitor) int {
	return b.count(v.t, "wp_comments WHERE comment_author_IP = ?", v.ip)
}

func signUp(name string, more ...string) request {
	return form("/wp-login.php?action=register", append(more, "user_login", name, "user_email", name+"@example.test")...)
}

func logIn(name, password string) request {
	return form("/wp-login.php", "log", name, "pwd", password)
}

func comment(author, text string) request {
	return form("/wp-comments-post.php", "comment_post_ID", "1", "author", author, "email", author+"@example.test", "comment", text)
}

func (b blog) signUpFlood(t *testing.T) {
	bot := newVisitor(t, b.guard, "127.1.0.1")
	start := time.Now()
	refusals := bot.flood(64, func(i int) request { return signUp(fmt.Sprint("flood", i)) })
	equal(t, "new users", b.usersLike(t, "flood"), 5)
	equal(t, "refusals", len(refusals), 59)
	for _, refused := range refusals {
		refused.checkWait(t, 10*time.Minute, start)
	}

	b.guard.Kill()
	b.guard.Restart()
	bot.refusedBy("sign-ups", signUp("flood64")).checkWait(t, 10*time.Minute, start)
	bot.refusedBy("sign-ups", form("/wp-login.php", "action", "register", "user_login", "flood65", "user_email", "flood65@example.test"))
	equal(t, "new users after the restart", b.usersLike(t, "flood"), 5)
}

func (b blog) mistypedSignUps(t *testing.T) {
	clumsy := newVisitor(t, b.guard, "127.1.0.2")
	for range 7 {
		clumsy.expect(200, signUp("alice"))
	}
	clumsy.expect(302, signUp("clumsy"))

	prober := newVisitor(t, b.guard, "127.1.0.3")
	for range 30 {
		prober.expect(200, signUp("alice"))
	}
	prober.refusedBy("sign-up-attempts", signUp("alice"))

	// These make WordPress store the user and then fail to redirect.
	for n, field := range []string{"redirect_to", "redirect_to[]"} {
		prefix := fmt.Sprintf("odd%dx", n)
		bot := newVisitor(t, b.guard, fmt.Sprint("127.1.0.", 4+n))
		for i := range 7 {
			bot.send(signUp(fmt.Sprint(prefix, i), field, "<"))
		}
		equal(t, "users made with an odd "+field, b.usersLike(t, prefix), 5)
	}
}

func xmlrpcComment(text string) string {
	return `<value><int>1</int></value>|<value>alice</value>|<value>alicepass</value>|<value><int>1</int></value>|` +
		`<value><struct><member><name>content</name><value>` + text + `</value></member></struct></value>`
}

func xmlrpc(target, method, values string) request {
	params := "<param>" + strings.ReplaceAll(values, "|", "</param><param>") + "</param>"
	return post(target, "text/xml", `<?xml version="1.0"?><methodCall><methodName>`+method+`</methodName><params>`+params+`</params></methodCall>`)
}

func restFields(name, text string) []string {
	return []string{"post", "1", "author_name", "bot", "author_email", "bot@example.test", name, text}
}

func restForm(target string, more ...string) func(string) request {
	return func(text string) request { return form(target, append(restFields("content", text), more...)...) }
}

func restJSON(content string) func(string) request {
	return func(text string) request {
		return post("/wp-json/wp/v2/comments", "application/json",
			`{"post":1,"author_name":"bot","author_email":"bot@example.test","content":`+fmt.Sprintf(content, text)+`}`)
	}
}

func trackback(target string, more ...string) func(string) request {
	return func(text string) request {
		return form(target, append([]string{"url", "http://example.test/?" + query("t", text), "title", "Spam", "excerpt", text}, more...)...)
	}
}

// commentRoutes are the ways to store a comment without logging in first.
var commentRoutes = []struct {
	name string
	send func(text string) request
}{
	{"form", func(text string) request { return comment("bot", text) }},
	{"multipart form", func(text string) request {
		return multipartForm("/wp-comments-post.php/x", "", "", "", "comment_post_ID", "1", "author", "bot", "email", "bot@example.test", "comment", text)
	}},
	{"REST", restJSON("%q")},
	{"REST with content.raw", restJSON(`{"raw":%q}`)},
	{"REST with content[raw]", func(text string) request {
		return form("/wp-json/wp/v2/comments", restFields("content[raw]", text)...)
	}},
	{"REST below index.php", restForm("/index.php/wp-json/wp/v2/comments")},
	{"REST in an envelope", restForm("/wp-json/wp/v2/comments?_envelope")},
	{"REST with a backslash", restForm("/wp-json/wp/v2/Comments%5C")},
	{"REST with an encoded question mark", restForm("/index.php/wp-json/wp/v2/comments%3F/x")},
	{"REST with a newline", restForm("/wp-json/wp/v2/comments%0A")},
	{"rest_route in the query", restForm("/hello-world/?rest_route=/wp/v2/comments/")},
	{"rest_route in the body", restForm("/", "rest_route", "/wp/v2/comments")},
	{"REST by GET with _method", func(text string) request {
		return get("/wp-json/wp/v2/comments?_method=post&" + query(restFields("content", text)...))
	}},
	{"REST by GET with a header", func(text string) request {
		return get("/?rest_route=/wp/v2/comments&"+query(restFields("content", text)...)).with("X-HTTP-Method-Override", "POST")
	}},
	{"REST by GET with a dotted header", func(text string) request {
		return get("/?rest_route=/wp/v2/comments&"+query(restFields("content", text)...)).with("X.HTTP.Method.Override", "POST")
	}},
	{"trackback", trackback("/hello-world/trackback/")},
	{"trackback by its script", trackback("/wp-trackback.php/1")},
	{"trackback by tb in the query", trackback("/?p=1&tb=1")},
	{"trackback by tb in the body", trackback("/hello-world/", "tb", "1")},
	{"XML-RPC", func(text string) request { return xmlrpc("/xmlrpc.php", "wp.newComment", xmlrpcComment(text)) }},
}

func (b blog) commentFlood(t *testing.T) {
	flood := func(bot *visitor, send func(i int, text string) request) {
		refusals := bot.flood(25, func(i int) request { return send(i, fmt.Sprintf("Offer number %d from %s", i, bot.ip)) })
		equal(bot.t, "comments stored", b.commentsFrom(bot), 10)
		equal(bot.t, "refusals", len(refusals), 15)
	}
	for n, route := range commentRoutes {
		t.Run(route.name, func(t *testing.T) {
			flood(newVisitor(t, b.guard, fmt.Sprint("127.1.1.", n+1)), func(_ int, text string) request { return route.send(text) })
		})
	}
	t.Run("all routes share one limit", func(t *testing.T) {
		flood(newVisitor(t, b.guard, "127.1.2.1"), func(i int, text string) request { return commentRoutes[i%len(commentRoutes)].send(text) })
	})
	t.Run("reply from the dashboard", func(t *testing.T) {
		admin := newVisitor(t, b.guard, "127.1.2.2")
		admin.expect(302, logIn("admin", "adminpass"))
		nonce := between(t, admin.expect(200, get("/wp-admin/edit-comments.php")).body, `name="_ajax_nonce-replyto-comment" value="`, `"`)
		flood(admin, func(_ int, text string) request {
			return form("/wp-admin/admin-ajax.php", "action", "replyto-comment", "comment_post_ID", "1", "content", text, "_ajax_nonce-replyto-comment", nonce)
		})
	})
}

func (b blog) multicall(t *testing.T) {
	calls := ""
	for i := range 15 {
		calls += `<value><struct><member><name>methodName</name><value>wp.newComment</value></member><member><name>params</name><value><array><data>` +
			strings.ReplaceAll(xmlrpcComment(fmt.Sprint("Call ", i)), "|", "") + `</data></array></value></member></struct></value>`
	}
	bot := newVisitor(t, b.guard, "127.1.3.1")
	bot.send(xmlrpc("/xmlrpc.php", "system.multicall", `<value><array><data>`+calls+`</data></array></value>`))
	equal(t, "comments stored", b.commentsFrom(bot), 1)
}

func (b blog) copyPaste(t *testing.T) {
	for n, route := range []struct {
		rule string
		send func(text string) request
	}{
		{"copy-paste", func(text string) request { return comment("bot", text) }},
		{"copy-paste-rest", restJSON("%q")},
		{"copy-paste-rest-raw", restJSON(`{"raw":%q}`)},
	} {
		spam := "Cheap watches at watches.example.test, says " + route.rule
		first, second := newVisitor(t, b.guard, fmt.Sprint("127.1.4.", n+1)), newVisitor(t, b.guard, fmt.Sprint("127.1.5.", n+1))
		first.send(route.send(spam))
		equal(t, route.rule+": first copy stored", b.commentsFrom(first), 1)
		equal(t, "code", second.refusedBy(route.rule, route.send(strings.ToUpper(spam)+"!!")).Code, "DUPLICATE")
	}

	linker := newVisitor(t, b.guard, "127.1.4.10")
	linker.flood(6, func(i int) request {
		return form("/hello-world/trackback/", "url", fmt.Sprint("http://example.test/", i), "title", fmt.Sprint("Title ", i), "excerpt", "Cheap watches at watches.example.test")
	})
	equal(t, "trackbacks with one excerpt", b.commentsFrom(linker), 3)

	const text = "A thoughtful comment whose author forgot to give a name"
	forgetful := newVisitor(t, b.guard, "127.1.4.11")
	forgetful.expect(200, comment("", text))
	forgetful.expect(302, comment("carol", text))
}

func (b blog) logins(t *testing.T) {
	guesser := newVisitor(t, b.guard, "127.1.6.1")
	for range 10 {
		guesser.expect(200, logIn("alice", "guess"))
	}
	guesser.refusedBy("failed-logins", logIn("alice", "alicepass"))
	guesser.refusedBy("failed-logins", form("/wp-login.php?action=unknown", "log", "bob", "pwd", "guess"))

	// One address cannot lock alice out, and her own logins are not failures.
	alice := newVisitor(t, b.guard, "127.2.0.1")
	for range 12 {
		alice.expect(302, logIn("alice", "alicepass"))
	}

	for i := range 20 {
		newVisitor(t, b.guard, fmt.Sprint("127.1.7.", i+1)).expect(200, logIn(" Alice", "guess"))
	}
	newVisitor(t, b.guard, "127.1.6.2").refusedBy("failed-logins-per-account", logIn("alice", "guess"))
}

func (b blog) passwordResets(t *testing.T) {
	bot := newVisitor(t, b.guard, "127.1.8.1")
	for range 5 {
		bot.expect(302, form("/wp-login.php?action=lostpassword", "user_login", "alice"))
	}
	bot.refusedBy("password-resets", form("/wp-login.php", "action", "retrievepassword", "user_login", "alice"))
}

// secondVisitor is not spared WordPress's own check, so it also proves the documented real-address step.
func (b blog) secondVisitor(t *testing.T) {
	bot := newVisitor(t, b.guard, "127.1.9.1")
	spam := func(i int) request {
		return commentRoutes[i%len(commentRoutes)].send(fmt.Sprint("Endless offer number ", i))
	}
	defer bot.hammer(spam)()
	testenv.Eventually(t, "the flood to reach its limit", func() bool { return b.commentsFrom(bot) >= 10 })

	dave := newVisitor(t, b.guard, "127.2.0.2")
	dave.expect(302, comment("dave", "A comment in the middle of a flood").with("X-Real-IP", "192.0.2.1").with("X.Real.IP", "192.0.2.1"))
	equal(t, "the anonymous visitor's comments", b.commentsFrom(dave), 1)

	bob := newVisitor(t, b.guard, "127.2.0.3")
	bob.expect(302, logIn("bob", "bobpass"))
	bob.expect(302, comment("bob", "Another comment in the middle of a flood"))
	equal(t, "bob's comments", b.commentsFrom(bob), 1)

	nonce := bob.expect(200, get("/wp-admin/admin-ajax.php?action=rest-nonce")).body
	bob.expect(201, post("/wp-json/wp/v2/posts", "application/json", `{"title":"Calm","status":"publish"}`).with("X-WP-Nonce", nonce))
	notes := strings.Repeat("A line of notes.\n", 200_000)
	bob.expect(201, multipartForm("/wp-json/wp/v2/media", "file", "notes.txt", notes).with("X-WP-Nonce", nonce))
	stored := bob.expect(200, get("/wp-content/uploads/notes.txt")).body
	equal(t, "the upload arrived whole", stored == notes, true)

	equal(t, "the flood's comments", b.commentsFrom(bot), 10)
}
