package visitor

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

type demo struct {
	*testenv.Process
	t                       *testing.T
	url, admin, token, temp string
}

// startDemo runs "slowmode demo", and learns its addresses from what it prints.
func startDemo(t *testing.T) *demo {
	t.Helper()
	d := &demo{t: t, temp: t.TempDir()}
	cmd := exec.Command(testenv.Binary(t), "demo", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "TMPDIR="+d.temp, "SLOWMODE_ADMIN_TOKEN=")
	d.Process = testenv.Start(t, cmd)
	printed := regexp.MustCompile(`(?s)Board +(http://\S+)/board\n.*Panel +(http://\S+)/#token=(\w+)\n`)
	testenv.Eventually(t, "the demo's addresses", func() bool { return printed.MatchString(d.Output()) })
	found := printed.FindStringSubmatch(d.Output())
	d.url, d.admin, d.token = found[1], found[2], found[3]
	return d
}

func (d *demo) callAdmin(method, path, body string) string {
	d.t.Helper()
	r, err := http.NewRequestWithContext(d.t.Context(), method, d.admin+path, strings.NewReader(body))
	if err != nil {
		d.t.Fatal(err)
	}
	r.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= 300 {
		d.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, answer, err)
	}
	return string(answer)
}

func TestDemoShowsBothRecipesAndLeavesNothing(t *testing.T) {
	d := startDemo(t)
	rules := d.callAdmin(http.MethodGet, "/v1/rules", "")
	for _, name := range []string{"post", "thread", "copy-paste", "register", "categories", "tasks"} {
		if !strings.Contains(rules, `"`+name+`"`) {
			t.Errorf("no rule %s in %s", name, rules)
		}
	}
	if made, _ := os.ReadDir(d.temp); len(made) != 1 {
		t.Errorf("the temporary folder holds %v", made)
	}
	d.Signal(os.Interrupt)
	if err := d.Wait(); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(d.temp); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestDemoKnowsItsVisitorsWithoutAProxyNotice(t *testing.T) {
	d := startDemo(t)
	d.callAdmin(http.MethodPatch, "/v1/rules/post", `{"limit":"1 per 10m"}`)
	for i, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.url+"/api.php?action=create_post", strings.NewReader(fmt.Sprint("thread_id=1&content=", i)))
		if err != nil {
			t.Fatal(err)
		}
		r.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Forwarded-For": {fmt.Sprint("192.0.2.", i)}}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("post %d: %s", i, response.Status)
		}
	}
	if refusals := d.callAdmin(http.MethodGet, "/v1/refusals", ""); !strings.Contains(refusals, `"127.0.0.1"`) {
		t.Errorf("the visitor is not named: %s", refusals)
	}
	if said := d.callAdmin(http.MethodGet, "/v1/status", "") + d.Output(); strings.Contains(said, "proxy") {
		t.Errorf("a false alarm: %s", said)
	}
}

func TestDemoBoard(t *testing.T) {
	d, b := startDemo(t), newTab(t)
	// A slow machine could need more than the recipe's 5 s between two posts.
	d.callAdmin(http.MethodPatch, "/v1/rules/post", `{"limit":"1 per 60s"}`)
	b.open(d.url + "/board")
	b.write("[name=title]", "What are you reading?")
	b.write("textarea", "Recommend one book.")
	b.screenshot("demo-board")
	b.doubleClick("button")
	b.expect(text(".posts p"), "Recommend one book.")

	b.write("textarea", "The Left Hand of Darkness.")
	b.doubleClick("button")
	b.match(text("h1 + p"), "^1 of 1,000 replies")

	b.write("textarea", "Oh, and Piranesi!")
	b.click("button")
	b.pass(b.number(text(message), `^投稿の間隔が短すぎます。あと (\d+) 秒お待ちください。$`) - 4)
	b.expect(text(message), "投稿の間隔が短すぎます。あと 4 秒お待ちください。")
	b.expectButton("button", "Wait 4 s", true)
	b.screenshot("countdown")

	d.callAdmin(http.MethodPost, "/v1/reset", `{"rule":"post","key":"127.0.0.1"}`)
	b.pass(4)
	b.expectButton("button", "Reply", false)
	b.click("button")
	b.expect(text(".posts li:nth-child(3):last-child p"), "Oh, and Piranesi!")

	d.callAdmin(http.MethodPost, "/v1/reset", `{"rule":"post","key":"127.0.0.1"}`)
	b.write("textarea", "oh and piranesi")
	b.click("button")
	b.expect("document.title", "Already posted")
}

func TestDemoTodo(t *testing.T) {
	d, b := startDemo(t), newTab(t)
	d.callAdmin(http.MethodPatch, "/v1/rules/categories", `{"limit":"5 per 10m"}`)
	b.open(d.url + "/todo")
	b.write("#register [name=username]", "mika")
	b.screenshot("demo-sign-up")
	b.write("#register [name=password]", "secret\r")
	for i, name := range []string{"Home", "Work", "Garden", "Books", "Travel"} {
		b.write("#add-category input", name+"\r")
		b.expect(el("#categories")+".children.length", i+1)
	}
	b.write("#add-category input", "Music\r")
	b.match(text(message), `^Rate limit exceeded\. Please wait a moment\. \(\d+:\d\d\)$`)
	b.expect(`[$("#add-category input").value, $("#add-category button").disabled]`, "Music,true")

	for i, title := range []string{"Water the <plants>", "Call the dentist"} {
		b.run(fmt.Sprintf(`$("#category").selectedIndex = %d`, 3-2*i))
		b.write("#add-task input", title+"\r")
		b.expect(text("#tasks label"), title)
	}
	b.screenshot("demo-todo")

	b.click("#logout")
	b.write("#login [name=username]", "mika")
	b.write("#login [name=password]", "secre\r")
	b.expect(text("#login output"), "The name or the password is wrong.")
	b.write("#login [name=password]", "t\r")
	b.expect(el("#tasks")+".children.length", 2)
}

func TestDemoFlood(t *testing.T) {
	d, b := startDemo(t), newTab(t)
	d.callAdmin(http.MethodPatch, "/v1/rules/post", `{"limit":"1 per 10m"}`)
	b.open(d.url)
	b.click("#start")
	b.expect(text("#outcome"), "The flood is over.")
	b.expect(`[...document.querySelectorAll("dd")].map((dd) => dd.textContent).join(" ")`, "1,000 999 1")
	b.screenshot("demo-flood")
	if metrics := d.callAdmin(http.MethodGet, "/metrics", ""); !regexp.MustCompile(`(?m)rule="post".* 999$`).MatchString(metrics) {
		t.Errorf("the guard did not count the flood:\n%s", metrics)
	}

	b.click("#thread")
	b.write("textarea", "I can still post.")
	b.click("button")
	b.expect(text(".posts li:nth-child(3):last-child p"), "I can still post.")
}
