package faulttest

import (
	"database/sql"
	"testing"
	"time"

	"github.com/slowmode/slowmode/store/storetest"
)

// Tables tests what a SQL store leaves in its tables, which it sees through db.
func Tables(t *testing.T, db *sql.DB, url string, open Opener) {
	exec := func(statement string) {
		t.Helper()
		if _, err := db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	expectRows := func(want int, when string) {
		t.Helper()
		var got int
		if err := db.QueryRow(`SELECT count(*) FROM slowmode_rows`).Scan(&got); err != nil || got != want {
			t.Errorf("%s: %d rows, want %d (error: %v)", when, got, want, err)
		}
	}
	s := open.Must(t, url)
	exec(`DROP TABLE slowmode_rows, slowmode_format`)
	storetest.Get(t, s, storetest.Keys(5)...)
	expectRows(0, "after looking at missing rows in an emptied database")

	keys := storetest.Keys(5)
	storetest.Put(t, s, "hit", time.Hour, keys[:2]...)
	storetest.Put(t, s, "", 0, keys[1:]...)
	expectRows(1, "after deleting one row beside missing ones")

	storetest.Put(t, s, "hit", -time.Second, storetest.Keys(2100)...)
	if err := s.Sweep(t.Context()); err != nil {
		t.Error(err)
	}
	expectRows(1, "after a sweep")

	exec(`UPDATE slowmode_format SET version = 2`)
	open.Fails(t, url, "newer slowmode")
	exec(`UPDATE slowmode_format SET version = 1`)
}
