package visitor

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

// countdownPlugin is the one in docs/visitors.md.
const countdownPlugin = `<?php
add_action('comment_form_after', function () { ?>
	<script src="/.slowmode/slowmode.js"></script>
	<script>document.getElementById('commentform')?.setAttribute('data-slowmode', '')</script>
<?php });
`

func TestWordPressCommentForm(t *testing.T) {
	const config = `
upstream: %s
rules:
  - name: comments
    match: POST /wp-comments-post.php
    limit: %s
`
	b := newTab(t)
	guard := testenv.RunGuard(t, fmt.Sprintf(config, "http://"+testenv.FreeAddr(t), "off"))
	blog := testenv.WordPress(t, guard.URL)
	guard.Reload(fmt.Sprintf(config, blog.URL, "1 per 10m"))
	testenv.WriteFile(t, filepath.Join(blog.Plugins, "countdown.php"), countdownPlugin)
	// Leave the limiting to the guard.
	testenv.WriteFile(t, filepath.Join(blog.Plugins, "no-flood-check.php"), `<?php add_filter('wp_is_comment_flood', '__return_false', 99);`)
	expectComments := func(want string) {
		t.Helper()
		var got string
		err := blog.DB.QueryRow(`SELECT group_concat(comment_content ORDER BY comment_ID) FROM wp_comments WHERE comment_author = 'Mika'`).Scan(&got)
		if err != nil || got != want {
			t.Fatalf("stored %q (%v), want %q", got, err, want)
		}
	}
	comment := func(text string) {
		t.Helper()
		b.open(guard.URL + "/hello-world/")
		b.write("#author", "Mika")
		b.write("#email", "mika@example.test")
		b.write("#comment", text)
		b.run(`$("#submit").click(); $("#submit").click()`)
	}
	letOneMoreIn := func(limit string) {
		guard.Reload(fmt.Sprintf(config, blog.URL, limit))
		b.pass(600)
	}

	comment("First")
	b.match("location.hash", `^#comment-\d+$`)
	expectComments("First")

	comment("Second")
	b.match(text(message), `^You are posting too fast\. Try again in \d+ s\.$`)
	b.expect(`[$("#submit").disabled, $("#comment").value]`, "true,Second")
	b.screenshot("wordpress")
	letOneMoreIn("2 per 10m")
	b.expectButton("#submit", "Post Comment", false)
	b.click("#submit")
	b.match("location.hash", `^#comment-\d+$`)
	expectComments("First,Second")

	// A form that the script does not mind gets the page.
	b.write("#author", "Mika")
	b.run(`$("#commentform").removeAttribute("data-slowmode")`)
	b.write("#email", "mika@example.test")
	b.write("#comment", "Third")
	b.click("#submit")
	b.expect("[document.title, document.readyState]", "Please wait a moment,complete")
	letOneMoreIn("3 per 10m")
	b.expectButton("#again", "Send again", false)
	b.click("#again")
	b.match("location.hash", `^#comment-\d+$`)
	expectComments("First,Second,Third")
}
