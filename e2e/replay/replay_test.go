// Package replay_test replays logs that real servers wrote.
package replay_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

const rules = `rules:
  - name: post
    match: POST /post?action=add
    limit: 2 per 1h
    refund: [4xx]
  - name: site
    match: POST board.example/**
    limit: 100 per 1h
`

// Every server answers 400 to a query with "bad" in it, and 200 to the rest.
var traffic = []struct{ from, method, target string }{
	{"127.0.0.2", "POST", "/post?action=add&bad"},
	{"127.0.0.2", "POST", "/post?action=add"},
	{"127.0.0.2", "POST", `/post?q="\é&action=add`},
	{"127.0.0.2", "POST", "/POST/?%61ction=add"}, // refused
	{"127.0.0.2", "POST", "/post?action=add"},    // refused
	{"127.0.0.2", "GET", "/post?action=add"},
	{"127.0.0.3", "POST", "/post?action=add"},
}

// visit sends the traffic. It waits for each line, so that the logs keep its order.
func visit(t *testing.T, addr string, logs ...string) {
	t.Helper()
	for i, v := range traffic {
		r, err := http.NewRequestWithContext(t.Context(), v.method, "http://"+addr+v.target, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.Host = "board.example"
		r.SetBasicAuth(`a 9.9.9.9 - [b] "c`, "")
		r.Header.Set("User-Agent", `say "hi" \`)
		answer, err := testenv.ClientFrom(v.from).Do(r)
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
		for _, log := range logs {
			testenv.Eventually(t, "a line in "+log, func() bool {
				text, _ := os.ReadFile(log)
				return bytes.Count(text, []byte("\n")) > i
			})
		}
	}
}

func replay(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testenv.Binary(t), append([]string{"replay"}, args...)...)
	cmd.Dir = t.TempDir()
	testenv.WriteFile(t, filepath.Join(cmd.Dir, "slowmode.yaml"), rules)
	return cmd
}

func checkReport(t *testing.T, cmd *exec.Cmd, withHost bool) {
	t.Helper()
	var report struct {
		Requests, Skipped int
		Rules             []struct {
			Name             string
			Matched, Refused int
			Judged           bool
			Offenders        []struct{ Client string }
		}
	}
	if err := json.Unmarshal([]byte(testenv.Run(t, cmd)), &report); err != nil {
		t.Fatal(err)
	}
	site := "{site 0 0 false []}"
	if withHost {
		site = "{site 6 0 true []}"
	}
	if got, want := fmt.Sprint(report), "{7 0 [{post 6 2 true [{127.0.0.2}]} "+site+"]}"; got != want {
		t.Errorf("%v:\n got %s\nwant %s", cmd.Args[1:], got, want)
	}
	if left, _ := os.ReadDir(cmd.Dir); len(left) != 1 {
		t.Errorf("replay wrote files: %v", left)
	}
}

func TestNginx(t *testing.T) {
	addr, dir := testenv.FreeAddr(t), t.TempDir()
	combined, vhost := filepath.Join(dir, "combined.log"), filepath.Join(dir, "vhost.log")
	testenv.Nginx(t, addr, fmt.Sprintf(`
log_format vhost '$host $remote_addr - $remote_user [$time_iso8601] "$request" $status $body_bytes_sent';
server {
    listen %s;
    access_log %q combined;
    access_log %q vhost;
    if ($args ~ bad) { return 400; }
    return 200;
}`, addr, combined, vhost))
	visit(t, addr, combined, vhost)
	checkReport(t, replay(t, "--json", combined), false)
	checkReport(t, replay(t, "--json", vhost), true)
}

func TestCaddy(t *testing.T) {
	addr, log := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "access.log")
	_, port, _ := strings.Cut(addr, ":")
	testenv.Caddy(t, addr, fmt.Sprintf(`:%s {
	log {
		output file %q
	}
	@bad query bad=
	respond @bad 400
	respond 200
}
`, port, log))
	visit(t, addr, log)
	checkReport(t, replay(t, "--json", log), true)
}

func TestApache(t *testing.T) {
	program, addr, dir := testenv.Need(t, "apache2"), testenv.FreeAddr(t), t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "apache.conf"), `
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule rewrite_module /usr/lib/apache2/modules/mod_rewrite.so
ServerName board.example
Listen `+addr+`
PidFile apache.pid
ErrorLog error.log
CustomLog common.log "%h %l %u %t \"%r\" %>s %b"
CustomLog vhost.log "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\""
RewriteEngine on
RewriteCond %{QUERY_STRING} bad
RewriteRule ^ - [R=400]
RewriteRule ^ - [R=200]
`)
	cmd := exec.Command(program, "-X", "-d", dir, "-f", "apache.conf")
	cmd.Env = append(os.Environ(), "TZ=JST-9")
	testenv.Start(t, cmd)
	testenv.WaitPort(t, addr)
	common, vhost := filepath.Join(dir, "common.log"), filepath.Join(dir, "vhost.log")
	visit(t, addr, common, vhost)
	checkReport(t, replay(t, "--json", common), false)
	checkReport(t, replay(t, "--json", vhost), true)
}

func TestRotatedLogsAndStandardInput(t *testing.T) {
	var lines []string
	for i, v := range traffic {
		status := http.StatusOK
		if strings.Contains(v.target, "bad") {
			status = http.StatusBadRequest
		}
		lines = append(lines, fmt.Sprintf("%s - - [01/Mar/2026:12:00:0%d +0000] %q %d 0\n", v.from, i, v.method+" "+v.target+" HTTP/1.1", status))
	}
	var older bytes.Buffer
	zip := gzip.NewWriter(&older)
	if _, err := zip.Write([]byte(strings.Join(lines[:3], ""))); err != nil || zip.Close() != nil {
		t.Fatal("gzip failed", err)
	}
	newer := filepath.Join(t.TempDir(), "access.log")
	testenv.WriteFile(t, newer, strings.Join(lines[3:], ""))
	cmd := replay(t, "--json", newer, "-")
	cmd.Stdin = &older
	checkReport(t, cmd, false)

	for want, args := range map[string][]string{
		"named twice": {newer, newer}, "is a folder": {"."}, "missing.log": {newer, "missing.log"},
		"slowmode.yaml has no readable line": {newer, "slowmode.yaml"}, "empty": {"-"},
	} {
		if out, err := replay(t, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("replay %v: %v: %s; want an error with %q", args, err, out, want)
		}
	}
}
