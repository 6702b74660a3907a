package sqlite_test

import (
	"bytes"
	"database/sql"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store/internal/faulttest"
	"github.com/slowmode/slowmode/store/sqlite"
	"github.com/slowmode/slowmode/store/storetest"
)

var open = faulttest.Opener(sqlite.Open)

func TestSuite(t *testing.T) {
	storetest.Run(t, open.At(filepath.Join(t.TempDir(), "slowmode.db")))
}

func TestMakesPrivateFileUnderAnyName(t *testing.T) {
	for _, name := range []string{"new/folders/a.db", "a?mode=memory#b", "100% %41 投稿.db", "file:a.db"} {
		path, keys := filepath.Join(t.TempDir(), name), storetest.Keys(1)
		s := open.Must(t, path)
		storetest.Put(t, s, "kept", 0, keys...)
		for _, file := range []string{path, path + "-wal", path + "-shm"} {
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("%s: %v, %v", file, info, err)
			}
		}
		check(t, s.Close())
		if files := readFolder(t, filepath.Dir(path)); len(files) != 1 {
			t.Errorf("%s: %d files after Close", name, len(files))
		}
		if got := storetest.Get(t, open.Must(t, path), keys...)[0].Value; string(got) != "kept" {
			t.Errorf("%s: reopened, the row is %q", name, got)
		}
	}
}

func TestLeavesWrongFilesUntouched(t *testing.T) {
	ours := func(t *testing.T, path string) []byte {
		s := open.Must(t, path)
		storetest.Put(t, s, "some hits", 0, storetest.Keys(2000)...)
		check(t, s.Close())
		data, err := os.ReadFile(path)
		check(t, err)
		return data
	}
	for _, test := range []struct {
		name, want string
		make       func(t *testing.T, path string)
	}{
		{"one byte", "damaged", func(t *testing.T, path string) { testenv.WriteFile(t, path, "\n") }},
		{"text", "damaged", func(t *testing.T, path string) { testenv.WriteFile(t, path, strings.Repeat("rules:\n", 999)) }},
		{"cut short", "damaged", func(t *testing.T, path string) {
			data := ours(t, path)
			testenv.WriteFile(t, path, string(data[:len(data)/2]))
		}},
		{"overwritten in the middle", "damaged", func(t *testing.T, path string) {
			data := ours(t, path)
			copy(data[len(data)/2:], bytes.Repeat([]byte{0xff}, 4096))
			testenv.WriteFile(t, path, string(data))
		}},
		{"newer", "newer slowmode", func(t *testing.T, path string) {
			ours(t, path)
			check(t, run(t, path, `PRAGMA user_version = 2`).Close())
		}},
		{"foreign", "another program", func(t *testing.T, path string) {
			check(t, run(t, path, `CREATE TABLE posts (body)`).Close())
		}},
		{"foreign, with a log left by a crash", "another program", func(t *testing.T, path string) {
			live := filepath.Join(t.TempDir(), filepath.Base(path))
			run(t, live, `PRAGMA journal_mode = WAL; CREATE TABLE posts (body)`)
			for name, data := range readFolder(t, filepath.Dir(live)) {
				testenv.WriteFile(t, filepath.Join(filepath.Dir(path), name), data)
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "app.db")
			test.make(t, path)
			before := readFolder(t, filepath.Dir(path))
			open.Fails(t, path, test.want)
			open.Fails(t, path, path)
			if !maps.Equal(before, readFolder(t, filepath.Dir(path))) {
				t.Error("the files changed")
			}
		})
	}
}

func TestRefusesWhatIsNoFile(t *testing.T) {
	open.Fails(t, "", "name is empty")
	open.Fails(t, t.TempDir(), "not a file")
	file := filepath.Join(t.TempDir(), "file")
	testenv.WriteFile(t, file, "")
	open.Fails(t, filepath.Join(file, "slowmode.db"), "not a directory")
}

func TestLookingWritesNothing(t *testing.T) {
	dir, keys := t.TempDir(), storetest.Keys(10)
	s := open.Must(t, filepath.Join(dir, "slowmode.db"))
	storetest.Put(t, s, "hits", 0, keys[:5]...)
	before := readFolder(t, dir)
	for range 3 {
		storetest.Get(t, s, keys...)
		storetest.Put(t, s, "hits", 0, keys[:5]...)
	}
	if !maps.Equal(before, readFolder(t, dir)) {
		t.Error("the files changed")
	}
}

func TestFileLevelsOff(t *testing.T) {
	path := filepath.Join(t.TempDir(), "slowmode.db")
	s, db := open.Must(t, path), run(t, path, "")
	var first, pages, rows int
	for round := range 5 {
		storetest.Put(t, s, "hits", -time.Second, storetest.Keys(2100)...)
		check(t, s.Sweep(t.Context()))
		check(t, db.QueryRow(`SELECT page_count, (SELECT count(*) FROM slowmode_rows) FROM pragma_page_count`).Scan(&pages, &rows))
		if round == 0 {
			first = pages
		}
		if rows != 0 || pages > first*5/4 {
			t.Fatalf("round %d left %d rows in %d pages, after %d pages at first", round, rows, pages, first)
		}
	}
}

func run(t *testing.T, path, script string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.Exec(script)
	check(t, err)
	return db
}

// readFolder leaves out SQLite's shared memory, which holds no data.
func readFolder(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "-shm") {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			check(t, err)
			files[entry.Name()] = string(data)
		}
	}
	return files
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
