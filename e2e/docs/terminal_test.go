package docs_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

// terminal is a reader who follows a page: a shell in an empty folder, with
// slowmode installed. Each port that the page names is replaced by a free one.
type terminal struct {
	page
	dir   string
	addrs map[string]string // by documented port
	shell *testenv.Process
	input io.Writer
}

// installed gives the binary's default ports the same replacements.
const installed = `set -e
slowmode() {
	case $1 in run | demo)
		grep -qs '^listen:' slowmode.yaml || set -- "$@" --listen 127.0.0.1:8080
		grep -qs '^admin:' slowmode.yaml || set -- "$@" --admin 127.0.0.1:8081
	esac
	"$BINARY" "$@"
}
`

func follow(t *testing.T, name string) *terminal {
	t.Helper()
	t.Parallel()
	testenv.Need(t, "curl")
	term := &terminal{page: readPage(t, name), dir: t.TempDir(), addrs: map[string]string{}}
	cmd := exec.Command(testenv.Need(t, "sh"))
	cmd.Dir = term.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + term.dir, "TMPDIR=" + term.dir,
		"BINARY=" + testenv.Binary(t), "SLOWMODE_URL=http://" + term.addr("8081"),
	}
	var err error
	if term.input, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	term.save(".curlrc", "no-progress-meter\n") // as on a terminal
	term.shell = testenv.Start(t, cmd)
	term.exec(installed)
	return term
}

// addr returns the address that stands for a documented port.
func (term *terminal) addr(port string) string {
	if term.addrs[port] == "" {
		term.addrs[port] = testenv.FreeAddr(term.t)
	}
	return term.addrs[port]
}

var (
	loopback = regexp.MustCompile(`(?:127\.0\.0\.1|localhost):\d+`)
	anyURL   = regexp.MustCompile(`https?://[^/\s'"]*`)
)

func (term *terminal) relocate(text string) string {
	text = strings.ReplaceAll(text, "//127.0.0.1/", "//127.0.0.1:80/")
	return loopback.ReplaceAllStringFunc(text, func(addr string) string {
		_, port, _ := strings.Cut(addr, ":")
		return term.addr(port)
	})
}

func (term *terminal) save(name, text string) {
	term.t.Helper()
	testenv.WriteFile(term.t, filepath.Join(term.dir, name), term.relocate(text))
}

func accept(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "stored\n") }

// app puts the reader's app, which accepts everything, on a documented port.
func (term *terminal) app(port string) {
	server := httptest.NewServer(http.HandlerFunc(accept))
	term.t.Cleanup(server.Close)
	term.addrs[port] = server.Listener.Addr().String()
}

// exec has the shell run a script, which must succeed, and returns what it printed.
func (term *terminal) exec(script string) (output string) {
	term.t.Helper()
	script = term.relocate(script)
	for _, url := range anyURL.FindAllString(script, -1) {
		if !loopback.MatchString(url) {
			term.t.Fatalf("%s would reach %s, which is not this test's", term.name, url)
		}
	}
	const prompt = "\n(done)\n"
	seen := len(term.shell.Output())
	if _, err := fmt.Fprintf(term.input, "{\n%s\n} </dev/null\nprintf '%s'\n", script, prompt); err != nil {
		term.t.Fatal(err)
	}
	term.await("the end of "+script, func() (done bool) {
		output, _, done = strings.Cut(term.shell.Output()[seen:], prompt)
		return done
	})
	return strings.ReplaceAll(output, "\r\n", "\n")
}

func (term *terminal) await(what string, done func() bool) {
	term.t.Helper()
	testenv.Eventually(term.t, what, func() bool {
		if term.shell.Exited() {
			term.t.Fatalf("a command failed before %s: %v", what, term.shell.Wait())
		}
		return done()
	})
}

var (
	installLine = regexp.MustCompile(`(?m)^go install \./cmd/slowmode\b.*$`)
	serverLine  = regexp.MustCompile(`(?m)^((?:slowmode run|slowmode demo|php -S)[^&#\n]*).*$`)
)

// run enters commands from a page, and returns what they print. Like a reader,
// it leaves a server running, and goes on once that is up.
func (term *terminal) run(commands string) (output string) {
	term.t.Helper()
	commands = strings.ReplaceAll(installLine.ReplaceAllString(commands, ""), "go run ./cmd/slowmode", "slowmode")
	for {
		at := serverLine.FindStringSubmatchIndex(commands)
		if at == nil {
			return output + term.exec(":\n"+commands)
		}
		output += term.exec(":\n" + commands[:at[0]])
		term.serve(commands[at[2]:at[3]])
		commands = commands[at[1]:]
	}
}

// serve starts a server. Each of them names its address once it listens.
func (term *terminal) serve(command string) {
	term.t.Helper()
	log := filepath.Join(term.t.TempDir(), "log")
	testenv.WriteFile(term.t, log, "")
	term.exec(fmt.Sprintf("{ %s || { cat '%s' >&3; kill $$; }; } 3>&2 >>'%[2]s' 2>&1 &", command, log))
	ready := regexp.MustCompile(`msg=ready|http://127\.0\.0\.1:\d+`)
	term.await("the start of "+command, func() bool { return ready.MatchString(readFile(term.t, log)) })
}

var statusLine = regexp.MustCompile(`(?m)(?:HTTP/1\.1 |^)(\d{3})(?: [A-Z]|$)`)

// expect runs commands that must print so many answers with a status, and then a 429.
func (term *terminal) expect(commands string, times int, status string) {
	term.t.Helper()
	output := term.run(commands)
	var got []string
	for _, found := range statusLine.FindAllStringSubmatch(output, -1) {
		got = append(got, found[1])
	}
	if want := append(slices.Repeat([]string{status}, times), "429"); !slices.Equal(got, want) {
		term.t.Fatalf("%s: got the statuses %v, want %v", term.name, got, want)
	}
}

// transcript runs the command of a console block, which must print the rest of it.
func (term *terminal) transcript(console string) {
	term.t.Helper()
	command, shown := splitTranscript(console)
	term.compare(term.run(command), shown)
}

func splitTranscript(console string) (command, shown string) {
	command, shown, _ = strings.Cut(strings.ReplaceAll(strings.TrimPrefix(console, "$ "), "\\\n", ""), "\n")
	return command, shown
}

var countdown = regexp.MustCompile(`"remaining_seconds":\d+`)

// compare takes "…" in what the page shows for any text, and a wait for any wait.
func (term *terminal) compare(got, shown string) {
	term.t.Helper()
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", `[^"]+`)
	pattern = countdown.ReplaceAllLiteralString(pattern, countdown.String())
	if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.TrimSpace(got)) {
		term.t.Errorf("got:\n%s\n%s shows:\n%s", got, term.name, shown)
	}
}
