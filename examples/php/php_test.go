// Package php_test runs the PHP client, in real PHP, against slowmode.
package php_test

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/admin"
	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/server"
	"github.com/slowmode/slowmode/internal/testenv"
)

// configure points PHP at a URL, with time to spare on a busy machine.
func configure(t *testing.T, url string) {
	t.Setenv("SLOWMODE_URL", url)
	t.Setenv("SLOWMODE_API_TOKEN", "api-token")
	t.Setenv("SLOWMODE_TIMEOUT", "60")
	t.Setenv("SLOWMODE_WHEN_DOWN", "")
}

func newAdmin(t *testing.T) http.Handler {
	guard, err := slowmode.New(slowmode.Config{Rules: []slowmode.Rule{
		{Name: "tasks", By: []string{"user"}, Limit: slowmode.Limit{Count: 2, Per: time.Hour}},
		{Name: "text", By: []string{"text:content"}, Limit: slowmode.Every(time.Hour)},
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { guard.Close() })
	handler, err := admin.New(guard, admin.Options{Token: "admin-token", APIToken: "api-token"})
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

func serve(t *testing.T, handler http.Handler) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

// wantPHP runs code with no php.ini, no URL wrappers and every warning an
// error, and checks that its output, with the error log, has each text.
func wantPHP(t *testing.T, code string, texts ...string) {
	t.Helper()
	const prelude = `set_error_handler(fn ($_, $text) => throw new Error($text));
		function show($keys) { $a = Slowmode::check($keys); echo $a['code'] ?? 'ok', ' '; return $a; }
		require 'slowmode.php';`
	script := prelude + "try {" + code + "} catch (RuntimeException $e) { echo 'RuntimeException: ', $e->getMessage(); }"
	output := testenv.Run(t, exec.Command(testenv.Need(t, "php"), "-n", "-d", "allow_url_fopen=0", "-r", script))
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%s\nprinted %q, want %q in it", code, output, text)
		}
	}
}

func TestTheExampleFromNothingToA429(t *testing.T) {
	file, err := configfile.Load("slowmode.yaml")
	if err != nil {
		t.Fatal(err)
	}
	file.Admin, file.Store = "127.0.0.1:0", "memory"
	guard, err := server.Start(t.Context(), file, server.Options{AdminToken: "admin-token", APIToken: "api-token"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = guard.Shutdown(t.Context()) }()
	configure(t, "http://"+guard.AdminAddr())
	site := testenv.ServePHP(t, ".")

	for i, step := range []struct {
		title  string
		status int
	}{{"", 400}, {"", 400}, {"a", 200}, {"b", 200}, {"c", 200}, {"d", 429}} {
		response, err := http.PostForm(site+"/add-task.php", url.Values{"title": {step.title}})
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != step.status {
			t.Fatalf("request %d: status %d, want %d: %s", i, response.StatusCode, step.status, body)
		}
		wait, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		want := `{"success":false,"code":"RATE_LIMITED","rule":"tasks","remaining_seconds":` + strconv.Itoa(wait) + ","
		if step.status == 429 && !strings.HasPrefix(string(body), want) {
			t.Errorf("the refusal is %s, want %s…", body, want)
		}
	}
}

func TestChecksAndRefunds(t *testing.T) {
	configure(t, serve(t, http.StripPrefix("/ops", newAdmin(t)))+"/ops/")
	wantPHP(t, `$both = ['tasks' => 1, 'text' => 'the same words, once again'];
		$first = show($both); show($both); show(['tasks' => '1']); show(['tasks' => 1]);
		var_export([Slowmode::refund($first['receipt']), Slowmode::refund($first['receipt'])] === [true, false]);`,
		"ok DUPLICATE ok RATE_LIMITED true")
	wantPHP(t, `foreach (["\x82\xa0", "\x82\xa2", "\x82\xa0"] as $shiftJIS) show(['text' => $shiftJIS]);`, "ok ok DUPLICATE")
	wantPHP(t, `$long = ['text' => str_repeat('spam', 1 << 20)]; show($long); show($long);`, "ok DUPLICATE")
	wantPHP(t, `$_SERVER['HTTP_ACCEPT_LANGUAGE'] = "ja\r\n"; for ($i = 0; $i < 3; $i++) Slowmode::limit('tasks', 2);`, "秒")
}

func TestAUnixSocketAndConstants(t *testing.T) {
	configure(t, "ftp://unused")
	folder, err := os.MkdirTemp("", "php") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(folder)
	s := httptest.NewUnstartedServer(newAdmin(t))
	s.Listener.Close()
	if s.Listener, err = net.Listen("unix", filepath.Join(folder, "admin")); err != nil {
		t.Fatal(err)
	}
	s.Start()
	defer s.Close()
	wantPHP(t, `define('SLOWMODE_URL', 'unix:`+folder+`/admin'); echo show(['tasks' => 1])['remaining'];`, "ok 1")
}

func TestHTTPS(t *testing.T) {
	s := httptest.NewTLSServer(newAdmin(t))
	defer s.Close()
	authority := filepath.Join(t.TempDir(), "authority.pem")
	testenv.WriteFile(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	t.Setenv("SSL_CERT_FILE", authority)
	configure(t, s.URL)
	wantPHP(t, `echo show(['tasks' => 1])['remaining'];`, "ok 1")
}

func TestAMistakeThrows(t *testing.T) {
	configure(t, serve(t, newAdmin(t)))
	wantPHP(t, `show(['taks' => 1]);`, "RuntimeException", `unknown rule "taks"`)
	wantPHP(t, `show(['tasks' => null]);`, "RuntimeException", "key")
	wantPHP(t, `define('SLOWMODE_WHEN_DOWN', 'deny'); show(['tasks' => 1]);`, "RuntimeException: SLOWMODE_WHEN_DOWN")
	wantPHP(t, `define('SLOWMODE_API_TOKEN', 'wrong');
		for ($i = 0; $i < 11; $i++) try { show(['tasks' => 1]); } catch (RuntimeException) {}
		show(['tasks' => 1]);`, "RuntimeException: slowmode: SLOWMODE_API_TOKEN is missing or wrong")
	configure(t, serve(t, http.NotFoundHandler()))
	wantPHP(t, `show(['tasks' => 1]);`, "RuntimeException", "check SLOWMODE_URL")
}

func TestWhenSlowmodeIsDown(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	for name, url := range map[string]string{
		"not listening":   "http://" + testenv.FreeAddr(t),
		"never answering": "http://" + silent.Addr().String(),
		"behind a proxy":  serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })),
	} {
		t.Run(name, func(t *testing.T) {
			configure(t, url)
			t.Setenv("SLOWMODE_TIMEOUT", "0.1")
			wantPHP(t, `$receipt = Slowmode::limit('tasks', 1); echo 'went on ', var_export(Slowmode::refund($receipt), true);`,
				"went on false", "slowmode: no answer from")
			t.Setenv("SLOWMODE_WHEN_DOWN", "refuse")
			wantPHP(t, `register_shutdown_function(fn () => print(http_response_code())); Slowmode::limit('tasks', 1);`, `"code":"UNAVAILABLE"`, "}503")
		})
	}
}
