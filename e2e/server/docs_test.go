package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

// sample returns the first block of a language on a page of the manual.
func sample(page, language string) string {
	text := must(os.ReadFile(filepath.Join("../../docs", page)))
	return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(text)[1])
}

func TestManualsFirst429(t *testing.T) {
	s := open(t, "", nil)
	s.Reload(regexp.MustCompile(`upstream: .*\n`).ReplaceAllString(sample("proxy.md", "yaml"), s.preamble))
	for _, status := range []int{200, 200, 429} {
		s.expectBody(status, "POST /comments", "comment=hello")
	}
}

func TestManualsExplanation(t *testing.T) {
	session := regexp.MustCompile(`(?s)^\$ slowmode (.*?)\n(.*)`).FindStringSubmatch(sample("commands.md", "console"))
	cmd := exec.Command("/bin/sh", "-c", `"$0" `+session[1], testenv.Binary(t))
	cmd.Dir = t.TempDir()
	testenv.WriteFile(t, filepath.Join(cmd.Dir, "slowmode.yaml"), sample("configuration.md", "yaml"))
	if got := testenv.Run(t, cmd); got != session[2] {
		t.Errorf("got:\n%s\nthe manual says:\n%s", got, session[2])
	}
}
