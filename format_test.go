package slowmode_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode/store/sqlite"
)

// TestFormat1Opens reads a database that format 1 wrote at the fake clock's
// start. The file must never be made anew: every later release has to open it.
func TestFormat1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/format1.db")
	check(t, err)
	path := filepath.Join(t.TempDir(), "slowmode.db")
	check(t, os.WriteFile(path, data, 0o600))
	synctest.Test(t, func(t *testing.T) {
		c := rules(rule("post", "POST /post", "1 per 5s"), rule("login", "POST /login", "2 per 1h", "field:email", "network"),
			rule("paste", "POST /paste", "1 per 1h", "text:content"))
		c.Store, err = sqlite.Open(t.Context(), path)
		check(t, err)
		t.Cleanup(func() { check(t, c.Store.Close()) })
		pass(10 * time.Second)
		s := newSite(t, c)

		s.expectWait(20, "POST /post")
		s.expectWait(20, "POST /post", "From: [2001:db8::1]")
		s.expectWait(3590, "POST /login email=a@x.org")
		s.expectWait(3591, "POST /paste content=格安の腕時計、本日限りです。Buy+them+today")
		equal(t, "code", s.expect(429, "POST /post", "From: 198.51.100.7").Code, "BLOCKED")
		changes := s.Control().Changes()
		equal(t, "changes", fmt.Sprint(len(changes), " ", changes[1].From, " ", changes[1].After), "2 192.0.2.9 1 per 30s")
	})
}
