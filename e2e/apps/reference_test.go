package apps

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

// runAPI puts a recipe in front of testdata/api.php. rows counts what an action has stored.
func runAPI(t *testing.T, recipe string) (guard *testenv.Guard, rows func(action string) int) {
	t.Helper()
	root := t.TempDir()
	testenv.WriteFile(t, filepath.Join(root, "api.php"), readFile(t, "testdata/api.php"))
	testenv.WriteFile(t, filepath.Join(root, "rows.txt"), "")
	return runRecipe(t, recipe, testenv.ServePHP(t, root)), func(action string) int {
		return strings.Count(readFile(t, filepath.Join(root, "rows.txt")), action+"\n")
	}
}

func api(action string, fields ...string) request {
	return form("/api.php?action="+action, fields...)
}

func TestBoardCooldowns(t *testing.T) {
	guard, rows := runAPI(t, "board")
	writer := newVisitor(t, guard, "127.1.0.1")

	start := time.Now()
	writer.expect(400, api("create_thread", "content", ""))
	writer.expect(201, api("create_thread", "content", "最初のスレッド"))
	refused := writer.refusedBy("thread", api("create_thread", "content", "二つ目のスレッド"))
	refused.checkWait(t, time.Minute, start)
	equal(t, "message", refused.Message, fmt.Sprintf("スレッド作成の間隔が短すぎます。あと %d 秒お待ちください。", refused.Seconds))

	// Replies have a timer of their own. They are sent together, so that a slow machine cannot outlast it.
	start = time.Now()
	refusals := writer.flood(2, func(i int) request { return api("create_post", "content", fmt.Sprint("返信", i)) })
	if len(refusals) != 1 {
		t.Fatalf("%d of 2 replies were refused, want 1", len(refusals))
	}
	refused = refusals[0]
	refused.checkWait(t, 5*time.Second, start)
	equal(t, "code", refused.Code, "RATE_LIMITED")
	equal(t, "message", refused.Message, fmt.Sprintf("投稿の間隔が短すぎます。あと %d 秒お待ちください。", refused.Seconds))

	newVisitor(t, guard, "127.1.0.2").expect(201, api("create_post", "content", "別の人です"))
	time.Sleep(time.Duration(refused.Seconds) * time.Second) // The stated wait is what is under test.
	writer.expect(201, api("create_post", "content", "待ちました"))
	equal(t, "posts", rows("create_post"), 3)
	equal(t, "threads", rows("create_thread"), 1)
}

func TestBoardCountsEverySpelling(t *testing.T) {
	guard, rows := runAPI(t, "board")
	spellings := []request{
		get("/api.php?action=create_thread&content=a"),
		form("/api.php?%61ction=create%5Fthread", "content", "a"),
		form("/api.php?action=list&action=create_thread", "content", "a"),
		form("/api.php?+action=create_thread", "content", "a"),
		form("/x/../api.php/x.css?action=create_thread", "content", "a"),
		form("/api.php?action=list", "action", "create_thread", "content", "a"),
		multipartForm("/api.php", "", "", "", "action", "create_thread", "content", "a"),
		post("/api.php", "text/plain", `{"\u0061ction":"create_thread","content":"a"}`),
	}
	for i, spelling := range spellings {
		writer := newVisitor(t, guard, fmt.Sprint("127.1.0.", i+1))
		writer.expect(201, spelling)
		writer.refusedBy("thread", api("create_thread", "content", "b"))
	}
	equal(t, "threads", rows("create_thread"), len(spellings))
}

func TestBoardRefusesPastedText(t *testing.T) {
	guard, rows := runAPI(t, "board")
	from := func(n int) *visitor { return newVisitor(t, guard, fmt.Sprint("127.1.0.", n)) }
	const spam = "今だけ無料！こちらのサイトで簡単に稼げる方法を公開しています"

	from(1).expect(400, api("create_post", "content", spam, "thread_id", "closed"))
	from(1).expect(201, api("create_post", "content", spam, "thread_id", "1"))
	refused := from(2).refusedBy("copy-paste", api("create_post", "content", spam, "thread_id", "2"))
	equal(t, "code", refused.Code, "DUPLICATE")
	from(3).refusedBy("copy-paste", api("create_thread", "content", " "+strings.ReplaceAll(spam, "！", "!\u200b")))

	from(4).expect(201, api("create_post", "content", "今だけ有料！こちらのサイトで簡単に稼げる方法を公開しています"))
	from(5).expect(201, api("create_post", "content", "ありがとう"))
	from(6).expect(201, api("create_post", "content", "ありがとう"))
	equal(t, "posts", rows("create_post"), 4)
}

func TestTodoRegistrations(t *testing.T) {
	guard, rows := runAPI(t, "todo")
	bot := newVisitor(t, guard, "127.1.0.1")
	for range 8 {
		bot.expect(400, api("register", "username", ""))
	}

	start := time.Now()
	refusals := bot.flood(20, func(i int) request { return api("register", "username", fmt.Sprint("bot", i)) })
	equal(t, "users", rows("register"), 5)
	equal(t, "refusals", len(refusals), 15)
	for _, refused := range refusals {
		refused.checkWait(t, 10*time.Minute, start)
		equal(t, "error", refused.Error, "Too many registrations from this IP. Please try again in a few minutes.")
	}
	newVisitor(t, guard, "127.1.0.2").expect(201, api("register", "username", "carol"))
}

func TestTodoQuotasFollowTheUser(t *testing.T) {
	guard, rows := runAPI(t, "todo")
	logIn := func(name, ip string) *visitor {
		v := newVisitor(t, guard, ip)
		v.expect(200, api("login", "username", name))
		return v
	}
	for _, quota := range []struct {
		action, rule string
		limit        int
	}{{"add_category", "categories", 5}, {"add_task", "tasks", 30}} {
		add := api(quota.action, "name", "milk")
		alice := logIn("alice", "127.1.0.1")
		alice.expect(400, api(quota.action, "name", ""))
		refusals := alice.flood(quota.limit+10, func(int) request { return add })
		equal(t, quota.action+" rows", rows(quota.action), quota.limit)
		equal(t, quota.action+" refusals", len(refusals), 10)

		alice.expect(200, api("delete_category"))
		equal(t, "error", alice.refusedBy(quota.rule, add).Error, "Rate limit exceeded. Please wait a moment.")
		logIn("alice", "127.1.0.2").refusedBy(quota.rule, add)
		logIn("bob", "127.1.0.1").expect(201, add)
		newVisitor(t, guard, "127.1.0.1").expect(http.StatusUnauthorized, add.with("Cookie", "PHPSESSID=invented"))
	}
}

func TestGeneralRecipeLimitsWritesOnly(t *testing.T) {
	guard, rows := runAPI(t, "general")
	bot := newVisitor(t, guard, "127.1.0.1")
	refusals := bot.flood(40, func(int) request { return api("create_post", "content", "spam") })
	equal(t, "posts", rows("create_post"), 30)
	equal(t, "refusals", len(refusals), 10)
	bot.expect(http.StatusUnauthorized, get("/api.php?action=me"))
}
