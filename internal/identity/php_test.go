package identity

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

// However a cookie is spelled, the lookup finds the user that PHP sees in the
// real request.
func TestAskAgreesWithPHP(t *testing.T) {
	root := t.TempDir()
	testenv.WriteFile(t, filepath.Join(root, "index.php"), `<?php echo json_encode(["id" => $_COOKIE["s_id"] ?? ""]);`)
	php, err := url.Parse(testenv.ServePHP(t, root))
	if err != nil {
		t.Fatal(err)
	}
	app := httputil.NewSingleHostReverseProxy(php)
	user, err := NewAsk(Ask{Path: "/", Field: "id", Cookies: []string{"s_id"}}, app, func(*http.Request) netip.Prefix { return netip.Prefix{} })
	if err != nil {
		t.Fatal(err)
	}
	for _, cookie := range []string{
		"s_id=a", "x=1;s_id=b", "x=1;\t s_id=%63", "s.id=d; s_id=x", "s id=e; s_id=x", "s[id=f; s_id=x",
		`s_id="g"`, "s_id=h+%; y", "S_ID=x; s_id=i", "s%5Fid=x; s_id=j", "s_id =x; s_id=k", `x="; s_id=l; y="`, "s_id=m ; x=1",
	} {
		sent, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		sent.Header.Set("Cookie", cookie)
		app.ServeHTTP(w, sent)
		var seen struct{ ID string }
		if err := json.Unmarshal(w.Body.Bytes(), &seen); err != nil || seen.ID == "" {
			t.Fatalf("%q: PHP answered %q", cookie, w.Body)
		}
		wantUser(t, user, sent, seen.ID)
	}
}
