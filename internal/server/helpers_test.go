package server

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/configfile"
)

// oneWrite admits one POST an hour, and refunds whatever the app fails.
const oneWrite = "rules: [{name: write, match: POST /**, limit: 1 per 1h, refund: 5xx}]\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// running is a server on a free port with a memory store.
type running struct {
	*Server
	t   testing.TB
	dir string
	log *logBuffer
}

func start(t testing.TB, yaml string, adjust ...func(*timeouts)) *running {
	t.Helper()
	s := &running{t: t, dir: t.TempDir(), log: &logBuffer{}}
	o := Options{Logger: slog.New(slog.NewTextHandler(s.log, nil)), timeouts: defaultTimeouts}
	for _, change := range adjust {
		change(&o.timeouts)
	}
	s.Server = must(Start(t.Context(), s.file(yaml), o))
	t.Cleanup(func() {
		if err := s.Shutdown(t.Context()); err != nil { // the context has ended, so nothing is waited for
			t.Error(err)
		}
	})
	return s
}

func (s *running) file(yaml string) *configfile.File {
	for key, value := range map[string]string{"listen:": "127.0.0.1:0", "admin:": "off", "store:": "memory"} {
		if !strings.Contains(yaml, key) {
			yaml = key + " " + value + "\n" + yaml
		}
	}
	return must(configfile.Parse(filepath.Join(s.dir, "slowmode.yaml"), []byte(yaml)))
}

// app serves handler, and returns the line that makes it the upstream.
func app(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.DisableGeneralOptionsHandler = true
	server.Start()
	t.Cleanup(server.Close)
	return "upstream: " + server.URL + "\n"
}

func ok(http.ResponseWriter, *http.Request) {}

// wire is a connection on which a test writes requests byte by byte.
type wire struct {
	net.Conn
	t       testing.TB
	answers *bufio.Reader
}

func (s *running) dial() *wire {
	network, address := "tcp", s.Addr()
	if path, unix := strings.CutPrefix(address, "unix:"); unix {
		network, address = "unix", path
	}
	conn := must(net.Dial(network, address))
	s.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return &wire{conn, s.t, bufio.NewReader(conn)}
}

func (w *wire) send(text string) *wire {
	must(io.WriteString(w, text))
	return w
}

// head returns a request line and headers.
func head(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: example.org"}, headers...), "\r\n") + "\r\n\r\n"
}

// reply is an answer whose body is still to be read from the wire.
type reply struct {
	status int
	header http.Header
	body   io.Reader
}

func (w *wire) reply() reply {
	answer := must(http.ReadResponse(w.answers, nil)) //nolint:bodyclose // it ends with the connection
	return reply{answer.StatusCode, answer.Header, answer.Body}
}

func (r reply) text() string { return string(must(io.ReadAll(r.body))) }

func (s *running) ask(line string, headers ...string) reply {
	return s.dial().send(head(line, headers...)).reply()
}

func (s *running) expect(status int, line string, headers ...string) reply {
	s.t.Helper()
	got := s.ask(line, headers...)
	if got.status != status {
		s.t.Fatalf("%s %q: status %d, want %d: %s", line, headers, got.status, status, got.text())
	}
	return got
}

// expectClosed reads on until the server ends the connection.
func (w *wire) expectClosed() {
	w.t.Helper()
	if _, err := io.Copy(io.Discard, w.answers); isTimeout(err) {
		w.t.Fatal("the connection stayed open")
	}
}

func (s *running) drain() <-chan error {
	done := make(chan error, 1)
	go func() { done <- s.Shutdown(context.Background()) }()
	return done
}
