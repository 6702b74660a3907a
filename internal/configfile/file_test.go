package configfile

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/identity"
)

var update = flag.Bool("update", false, "rewrite the expected messages in testdata/bad")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse("testdata/slowmode.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	file.Guard.User = nil // functions do not compare
	return file
}

func mistakes(t *testing.T, text string) string {
	t.Helper()
	_, err := Parse("f.yaml", []byte(text))
	if _, ok := errors.AsType[*Error](err); !ok {
		t.Fatalf("%.200q gives the error %v, want mistakes", text, err)
	}
	return err.Error()
}

func TestEverySettingHoweverTheFileIsSaved(t *testing.T) {
	dir := must(filepath.Abs("testdata"))
	want := &File{
		Dir: dir, Listen: "127.0.0.1:8080", Upstream: "http://127.0.0.1:51888",
		Admin: "unix:" + filepath.Join(dir, "run", "admin.sock"), Store: "sqlite:slowmode.db",
		Ask: &identity.Ask{Path: "/api.php?action=me", Field: "user.id", Cookies: []string{"PHPSESSID"}},
		Guard: slowmode.Config{
			TrustedProxies: []string{"10.0.0.0/8", "unix"}, ClientIPHeader: "X-Real-IP", Exempt: []string{"192.0.2.0/24"},
			CORSOrigins: []string{"https://example.org"}, IPv6Prefix: 56, MaxBody: 8 << 20, MaxMemory: 64 << 20,
			Namespace: "shop", OnStoreError: "refuse",
			Ban: slowmode.Ban{After: slowmode.Limit{Count: 20, Per: time.Minute}, For: 10 * time.Minute},
			Rules: []slowmode.Rule{{
				Name: "tasks", Match: []string{"POST /api.php?action=add_task"}, By: []string{"user"},
				Limit: slowmode.Limit{Count: 30, Per: time.Minute}, Refund: []string{"409", "5xx"},
				QueryOnly: true, Mode: slowmode.Observe, Message: "Please wait a moment.",
			}, {
				Name: "copy-paste", Match: []string{"POST /api.php?action=create_post", "POST /threads/{id}"},
				By: []string{"text:content", "path"}, MinText: 8, Limit: slowmode.Every(10 * time.Minute),
				Messages: []slowmode.Message{{Language: "ja", Text: "あと {seconds} 秒お待ちください。"}, {Language: "no", Text: "Vent {seconds} s."}},
			}},
		},
	}
	text := string(must(os.ReadFile("testdata/full.yaml")))
	for name, saved := range map[string]string{
		"plain":            text,
		"BOM and CRLF":     "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE":         must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"UTF-16BE":         must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)),
		"document markers": "%YAML 1.2\n---\n" + text + "...\n",
		"no-break spaces":  strings.NewReplacer("  ", "\u00A0\u00A0", "limit: ", "limit:\u00A0").Replace(text),
		"trailing spaces":  strings.ReplaceAll(text, "]\n", "]  \n"),
	} {
		if got := parse(t, saved); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestSpellingsOfOneValue(t *testing.T) {
	t.Setenv("PROXIES", "10.0.0.1, 10.0.0.2")
	t.Setenv("SITE", "a: b # c")
	const app, rule = "upstream: http://app\n", "upstream: http://app\nrules:\n- name: a\n  "
	for _, same := range [][]string{
		{"upstream: http://127.0.0.1:3000", "upstream: 3000", "upstream: :3000", "upstream: 127.0.0.1:3000", "upstream: HTTP://127.0.0.1:3000/"},
		{"upstream: unix:app.sock", "upstream: UNIX:./app.sock", "upstream: unix://" + must(filepath.Abs("testdata/app.sock"))},
		{app + "namespace: '010'", app + "namespace: 010", app + "namespace: !!str 010"},
		{app + "listen: 127.0.0.1:90", app + "listen: 90", app + "listen: '90'", app + "listen: http://127.0.0.1:90/"},
		{"listen: off", "listen: OFF", "listen: false", "listen: 0", "listen: no"},
		{app, app + "ban: off", app + "tls: false", app + "forward_auth: off", app + "user:", app + "rules:", app + "rules: []"},
		{app + "max_body: 1MiB", app + "max_body: 1048576", app + "max_body: 1 mib", app + "max_body: 1024KiB"},
		{app + "exempt: ['::1', '2001:db8::/32', 'fe80::']", app + "exempt: [::1, 2001:db8::/32, 'fe80::']"},
		{app + "listen: '[::1]:90'", app + "listen: [::1]:90", app + "listen: [::1]:90 # IPv6"},
		{app + "user: {jwt: {jwks_url: 'https://id:444/keys'}}", app + "user: {jwt: {jwks_url: https://id:444/keys}}"},
		{app + "rules: [{name: a, by: 'text:b', limit: off, match: 'POST /a?b=c&d'}]", app + "rules: [{name: a, by: text:b, limit: off, match: POST /a?b=c&d}]"},
		{app + "store: memory", app + "store: Memory"},
		{app + "ipv6_prefix: 56", app + "ipv6_prefix: /56"},
		{app + "exempt: [10.0.0.1, 10.0.0.2]", app + "exempt: 10.0.0.1, 10.0.0.2", app + "exempt: ${PROXIES}"},
		{app + "namespace: 'a: b # c'", app + "namespace: ${SITE}", app + `namespace: "${SITE}"`, "{upstream: 'http://app', namespace: ${SITE}}"},
		{"trusted_proxies: [127.0.0.1]\nforward_auth: caddy", "trusted_proxies: 127.0.0.1\nforward_auth: Caddy"},
		{rule + "limit: off", rule + "limit: false", rule + "limit: 1 per 0s", rule + "limit: Off"},
		{rule + "limit: 5 per 1m", rule + "limit: 5/min", rule + "limit: 5 PER Minute", rule + "<<: {limit: 5/min, name: b}"},
		{rule + "limit: off\n  refund: []", rule + "limit: off\n  refund: none"},
		{rule + "limit: off\n  mode: observe\n  fields: query", rule + "limit: off\n  mode: Observe\n  fields: QUERY"},
		{rule + "limit: off\n  match: POST /a/{id}", rule + "limit: off\n  match: [POST /a/{id}]"},
		{rule + "limit: off\n  message: {en: '{seconds} s'}", rule + "limit: off\n  message: {en: {seconds} s}"},
		{rule + "limit: off\n  match: ['POST,PUT,DELETE /a', POST /b]", rule + "limit: off\n  match: [POST,PUT, DELETE /a, POST /b]"},
		{rule + "limit: off\n  by: [ip, field:email]", rule + "limit: off\n  by: [ip, field: email]", rule + "limit: off\n  by:\n  - ip\n  - field: email"},
		{rule + "limit: off\n  by: text:body", rule + "limit: off\n  by: {text: body}", rule + "limit: off\n  by:\n    text: body"},
		{app + "exempt: ['2001:db8::', '::1']", app + "exempt:\n- 2001:db8::\n- ::1"},
		{rule + "limit: &l 1/min\n- {name: b, limit: *l}", rule + "limit: 1/min\n- {name: b, limit: 1/min}"},
	} {
		want := parse(t, same[0])
		for _, text := range same[1:] {
			if got := parse(t, text); !reflect.DeepEqual(got, want) {
				t.Errorf("%q:\n got %+v\nwant %+v", text, got, want)
			}
		}
	}
	if got := parse(t, app+"namespace: $${SITE}").Guard.Namespace; got != "${SITE}" {
		t.Errorf("$${SITE} read as %q", got)
	}
}

func TestBadFiles(t *testing.T) {
	t.Chdir("testdata/bad")
	for _, path := range must(filepath.Glob("*.yaml")) {
		_, err := Load(path)
		got, expected := fmt.Sprintln(err), strings.TrimSuffix(path, ".yaml")+".txt"
		if *update {
			if err := os.WriteFile(expected, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want := string(must(os.ReadFile(expected))); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", path, got, want)
		}
	}
}

func TestEnvironmentMistakes(t *testing.T) {
	t.Setenv("BLANK", "")
	got := mistakes(t, "upstream: ${SLOWMODE_NOT_SET}\nnamespace: ${BLANK}\nstore: ${A:-b}")
	for _, want := range []string{
		"f.yaml:1: upstream: the environment variable SLOWMODE_NOT_SET is not set",
		"f.yaml:2: namespace: BLANK is empty",
		"f.yaml:3: store: ${…} takes only the name",
	} {
		if !strings.Contains(got, want) || strings.Count(got, "\n") != 2 {
			t.Errorf("got:\n%s\nwant three lines, one with %q", got, want)
		}
	}
}

func TestNoMessageShowsASecret(t *testing.T) {
	t.Setenv("SECRET", "Hunter2 \"zebra\"")
	const app = "upstream: 3000\n"
	texts := []string{
		"upstream: http://me:hunter2@app",
		"upstream: me:hunter2@app:80",
		"upstream: http://me:hun/ter2@app",
		"upstream: http://app/?token=hunter2",
		app + "listen: redis://:hunter2@host",
		app + "store: postgress://me:hunter2@db/x",
		app + "store: postgres://me:hunter2@db:port/x",
		app + "store: host=db password=hunter2",
		app + "stor: redis://:hunter2@db",
		app + "store: \"redis://:hunter2@db\nrules: []",
		app + "store: redis://:hunter2@db\n  rules: []",
		app + "user:\n  jwt:\n    secret:hunter2\n",
		app + "user: {jwt: {secret hunter2}}",
		app + "user: {jwt: hunter2}",
		app + "user: {jwt: {secret: hunter2, algorithm: none}}",
		app + "user: {jwt: {jwks_url: 'ftp://me:hunter2@keys'}}",
		app + "tls: {cert: '-----BEGIN hunter2', key: '-----BEGIN hunter2'}",
	}
	for _, start := range []string{"*", "!", "!!", "&", "@", "%", "|", ">", "[", "{", "`", `"\`, "'", "? ", "a: "} {
		texts = append(texts, app+"user:\n  jwt:\n    secret: "+start+"hunter2\n    claim: [x]\n")
	}
	for _, key := range []string{"listen", "admin", "store", "exempt", "trusted_proxies", "cors_origins", "max_body", "client_ip_header", "forward_auth"} {
		texts = append(texts, app+key+": ${SECRET}")
	}
	for _, setting := range []string{"limit: ${SECRET}", "limit: 5 per ${SECRET}", "match: ${SECRET}", "by: ${SECRET}", "refund: [${SECRET}]", "mode: ${SECRET}"} {
		texts = append(texts, app+"rules:\n- name: a\n  "+setting)
	}
	for _, text := range texts {
		if got := strings.ToLower(mistakes(t, text)); strings.Contains(got, "ter2") || strings.Contains(got, "zebra") {
			t.Errorf("%q gives: %s", text, got)
		}
	}
}

func TestOversizedFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		bomb:                                "aliases",
		strings.Repeat("-\n", maxTokens+1):  "keys, values and signs",
		strings.Repeat("a", 1000) + ": b":   "long text",
		"a: &a [*a]":                        "anchor",
		strings.Repeat("#", maxFileSize+1):  "1 MiB",
		"a: " + strings.Repeat("[", 10_000): "nested",
		strings.Repeat("- ", 10_000):        "nested",
		strings.Repeat("a: b\n", 10_000):    "keys",
	} {
		if got := mistakes(t, text); !strings.Contains(got, want) {
			t.Errorf("%.20q gives %.200q, want %q", text, got, want)
		}
	}
}

func TestFlagsBeatTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "slowmode.yaml")
	if err := os.WriteFile(path, []byte("listen: ${SLOWMODE_NOT_SET}\nadmin: 9001\nstore: memory"), 0o644); err != nil {
		t.Fatal(err)
	}
	file := must(Flags{Listen: "9000", Upstream: "3000", Store: "sqlite:here.db"}.Load(path))
	got := []string{file.Listen, file.Admin, file.Upstream, file.Store}
	want := []string{"127.0.0.1:9000", "127.0.0.1:9001", "http://127.0.0.1:3000", "sqlite:" + must(filepath.Abs("here.db"))}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := (Flags{Listen: "nowhere", Upstream: "3000"}).Load(path); err == nil || !strings.HasPrefix(err.Error(), `--listen: "nowhere"`) {
		t.Errorf("a bad flag gives: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range append(must(filepath.Glob("testdata/bad/*.yaml")), "testdata/full.yaml") {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := Parse("f.yaml", data); err == nil {
			if err := file.Guard.Validate(); err != nil {
				t.Fatalf("accepted a file that the guard refuses: %v", err)
			}
		}
	})
}
