package testenv

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Binary returns the path of the slowmode command, built once per test process.
func Binary(t testing.TB) string {
	t.Helper()
	built, err := buildOnce()
	if err != nil {
		t.Fatal(err)
	}
	return built.path
}

type binary struct {
	path   string
	remove func() // held, never called: the binary goes when the test process does
}

var buildOnce = sync.OnceValues(func() (binary, error) {
	// By name, since the benchmarks call from a module of their own.
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/slowmode/slowmode").Output()
	if err != nil {
		return binary{}, fmt.Errorf("finding the module: %w", err)
	}
	root := strings.TrimSpace(string(listed))
	dependOnSource(root)

	dir, err := os.MkdirTemp("", "slowmode-binary-")
	if err != nil {
		return binary{}, err
	}
	built := binary{path: filepath.Join(dir, "slowmode")}
	if built.remove, err = atExit("rm", "-rf", dir); err != nil {
		return binary{}, err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", built.path, "./cmd/slowmode")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return binary{}, fmt.Errorf("building slowmode: %w\n%s", err, output)
	}
	return built, nil
})

// dependOnSource lists the module's folders. The go command notes what a test
// reads, so after a change to the binary's source it reuses no cached result.
func dependOnSource(root string) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
}

// A Guard is a running "slowmode run".
type Guard struct {
	*Process
	URL      string // where visitors connect
	AdminURL string
	Token    string // the admin token
	Dir      string // holds slowmode.yaml and the default store

	args []string
}

var (
	readyLine  = regexp.MustCompile(`msg=ready listen=(\S+) admin=(\S+).*\n`)
	reloadLine = regexp.MustCompile(`(?i)msg=("[^"\n]*)?reload`)
)

// RunGuard runs the binary on a configuration, in a new folder, and waits until
// it listens. It takes free ports whatever the file says; args come last on the
// command line, so they may name others.
func RunGuard(t testing.TB, configYAML string, args ...string) *Guard {
	t.Helper()
	g := &Guard{Token: "admin-token-of-a-test-0123456789abcdef", Dir: t.TempDir()}
	g.args = append([]string{"run", "--config", g.configPath(), "--listen", FreeAddr(t), "--admin", FreeAddr(t)}, args...)
	WriteFile(t, g.configPath(), configYAML)
	g.start(t)
	return g
}

// Restart kills the guard if it still runs, and starts it on the same folder and ports.
func (g *Guard) Restart() {
	g.t.Helper()
	g.Kill()
	g.start(g.t)
}

// Reload replaces the file, sends SIGHUP, and waits until the guard has taken or rejected it.
func (g *Guard) Reload(configYAML string) {
	g.t.Helper()
	seen := len(g.Output())
	WriteFile(g.t, g.configPath(), configYAML)
	g.Signal(syscall.SIGHUP)
	g.awaitLog(reloadLine, seen)
}

func (g *Guard) configPath() string { return filepath.Join(g.Dir, "slowmode.yaml") }

func (g *Guard) start(t testing.TB) {
	t.Helper()
	cmd := exec.Command(Binary(t), g.args...)
	cmd.Dir = g.Dir
	cmd.Env = append(os.Environ(), "SLOWMODE_ADMIN_TOKEN="+g.Token)
	g.Process = Start(t, cmd)
	addrs := g.awaitLog(readyLine, 0)
	g.URL, g.AdminURL = "http://"+strings.Trim(addrs[1], `"`), "http://"+strings.Trim(addrs[2], `"`)
}

// awaitLog waits for line to appear past an offset in the log, and returns its submatches.
func (g *Guard) awaitLog(line *regexp.Regexp, offset int) (found []string) {
	g.t.Helper()
	Eventually(g.t, "a log line like "+line.String(), func() bool {
		if g.Exited() {
			g.t.Fatalf("slowmode exited: %v", g.Wait())
		}
		found = line.FindStringSubmatch(g.Output()[offset:])
		return found != nil
	})
	return found
}
