// Package testenv starts what tests run against: the slowmode binary, real
// apps, database servers, front servers and a browser. Each is private to its
// test, listens on loopback, and ends with the test.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// patience is how long a test waits for something that should happen at once.
// It is generous, since only a failing test waits it out.
const patience = 90 * time.Second

// Need returns the full path of a program on PATH or in /usr/sbin. Without the
// program the test is skipped, or fails if CI is set.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, filepath.Join("/usr/sbin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, program)
	return ""
}

// missing ends a test that needs something which is not installed.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed, and CI allows no skipped test", what)
	}
	t.Skipf("%s is not installed", what)
}

// Eventually polls until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// WriteFile writes a file, and makes its folder if need be.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Run runs a command to its end and returns its output. If it fails, so does the test.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	p := Start(t, cmd)
	p.quiet = true
	if err := p.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, p.Output())
	}
	return p.Output()
}
