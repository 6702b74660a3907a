package apps

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// visitor keeps its session cookie.
type visitor struct {
	t      *testing.T
	apps   *Apps
	cookie *http.Cookie
}

func newVisitor(t *testing.T) *visitor {
	t.Helper()
	a, err := Open(t.Context(), filepath.Join(t.TempDir(), "apps.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return &visitor{t: t, apps: a}
}

func (v *visitor) send(method, target, form string, status int) string {
	v.t.Helper()
	r := httptest.NewRequest(method, target, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if v.cookie != nil {
		r.AddCookie(v.cookie)
	}
	w := httptest.NewRecorder()
	v.apps.ServeHTTP(w, r)
	if w.Code != status {
		v.t.Fatalf("%s %s %.80s: got %d %s, want %d", method, target, form, w.Code, w.Body, status)
	}
	if cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie")); err == nil && cookie.Value != "" {
		v.cookie = cookie
	}
	return w.Body.String()
}

func (v *visitor) post(action, form string, status int) {
	v.t.Helper()
	v.send(http.MethodPost, "/api.php?action="+action, form, status)
}

func (v *visitor) expect(target, want string) {
	v.t.Helper()
	if got := v.send(http.MethodGet, target, "", http.StatusOK); !strings.Contains(got, want) {
		v.t.Errorf("%s lacks %q: %.2000s", target, want, got)
	}
}

func TestThreadClosesAtItsLastReply(t *testing.T) {
	v := newVisitor(t)
	_, err := v.apps.db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 999)
		INSERT INTO posts (thread, content) SELECT 1, i FROM n`)
	if err != nil {
		t.Fatal(err)
	}
	v.post("create_post", "thread_id=1&content=last", http.StatusOK)
	v.post("create_post", "thread_id=1&content=late", http.StatusConflict)
	v.expect("/board/1", "This thread is closed")
}

func TestStalestThreadIsArchived(t *testing.T) {
	v := newVisitor(t)
	v.post("create_post", "thread_id=1&content=bump", http.StatusOK)
	_, err := v.apps.db.Exec(`
		WITH RECURSIVE n(i) AS (SELECT 4 UNION SELECT i + 1 FROM n WHERE i < 299) INSERT INTO thread_rows (id, title) SELECT i, i FROM n;
		INSERT INTO posts (thread, content) SELECT id, title FROM thread_rows WHERE id > 3`)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 2 {
		v.post("create_thread", "title=new&content=new", http.StatusOK)
		if got := strings.Count(v.send(http.MethodGet, "/board", "", http.StatusOK), ">archived<"); got != i {
			t.Fatalf("%d of %d threads are archived", got, 300+i)
		}
	}
	v.post("create_post", "thread_id=2&content=late", http.StatusConflict)
	v.post("create_post", "thread_id=1&content=still+open", http.StatusOK)
}

func TestBoardRejectsBadInput(t *testing.T) {
	v := newVisitor(t)
	v.post("create_post", "thread_id=1&content=+", http.StatusBadRequest)
	v.post("create_post", "thread_id=1&content="+strings.Repeat("x", 2001), http.StatusBadRequest)
	v.post("create_post", "thread_id=x&content=hello", http.StatusNotFound)
	v.post("create_thread", "content=untitled", http.StatusBadRequest)
	v.post("nothing", "", http.StatusNotFound)
	v.send(http.MethodGet, "/board/99", "", http.StatusNotFound)
}

func TestTodoKeepsUsersApart(t *testing.T) {
	ann := newVisitor(t)
	bo := &visitor{t: t, apps: ann.apps}
	ann.post("add_task", "title=early", http.StatusUnauthorized)
	ann.post("register", "username=ann&password=a", http.StatusOK)
	bo.post("register", "username=ANN&password=b", http.StatusConflict)
	bo.post("register", "username=bo&password=b", http.StatusOK)
	bo.expect("/api.php?action=me", `"user":{"id":2,`)

	ann.post("add_category", "name=home", http.StatusOK)
	ann.post("add_task", "title=sweep&category_id=1", http.StatusOK)
	bo.post("add_task", "title=peek&category_id=1", http.StatusOK)
	for _, action := range []string{"toggle_task", "delete_task", "delete_category"} {
		bo.post(action, "id=1", http.StatusNotFound)
	}
	const tasks = `"tasks":[{"id":%d,"title":%q,"category":%q,"done":%t}]`
	bo.expect("/api.php?action=list", fmt.Sprintf(tasks, 2, "peek", "", false))
	ann.post("toggle_task", "id=1", http.StatusOK)
	ann.expect("/api.php?action=list", fmt.Sprintf(tasks, 1, "sweep", "home", true))

	ann.post("logout", "", http.StatusOK)
	ann.send(http.MethodGet, "/api.php?action=me", "", http.StatusUnauthorized)
	ann.post("login", "username=ann&password=b", http.StatusUnauthorized)
	ann.post("login", "username=ann&password=a", http.StatusOK)
	ann.post("delete_category", "id=1", http.StatusOK)
	ann.expect("/api.php?action=list", fmt.Sprintf(tasks, 1, "sweep", "", true))
}
