package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/slowmode/slowmode/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// socketDir is a folder whose path is short enough for a unix socket's.
func socketDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "sm"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *running) reload(yaml string) {
	s.t.Helper()
	if err := s.Reload(s.file(yaml)); err != nil {
		s.t.Fatal(err)
	}
}

func TestTakenAddressIsNamed(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "unix:" + socketDir(t) + "/in"} {
		s := start(t, app(t, ok)+"listen: "+address)
		for _, yaml := range []string{"upstream: 1\nlisten: ", "upstream: 1\nadmin: "} {
			_, err := Start(t.Context(), s.file(yaml+s.Addr()), Options{})
			if err == nil || !strings.Contains(err.Error(), s.Addr()) || !strings.Contains(err.Error(), "already in use") {
				t.Errorf("error: %v", err)
			}
		}
		s.expect(200, "GET /")
	}
}

func TestStaleSocketIsReplacedButNoOtherFile(t *testing.T) {
	path := filepath.Join(socketDir(t), "in")
	stale := must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	stale.SetUnlinkOnClose(false)
	stale.Close()
	s := start(t, app(t, ok)+"listen: unix:"+path)
	s.expect(200, "GET /")
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o666 {
		t.Errorf("mode %o, which a front server may not be able to use", mode)
	}

	testenv.WriteFile(t, path+".txt", "notes")
	if _, err := Start(t.Context(), s.file("upstream: 1\nlisten: unix:"+path+".txt"), Options{}); err == nil || string(must(os.ReadFile(path+".txt"))) != "notes" {
		t.Errorf("listening over a plain file: %v", err)
	}
}

func TestGeneratedTokenIsKeptPrivateAndNotLogged(t *testing.T) {
	s := start(t, app(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })+"admin: 127.0.0.1:0")
	path := filepath.Join(s.dir, "slowmode.token")
	token := strings.TrimSpace(string(must(os.ReadFile(path))))
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 || must(keepToken(path)) != token {
		t.Errorf("mode %o, or the token changed", mode)
	}
	if log := s.log.String(); !strings.Contains(log, path) || strings.Contains(log, token) {
		t.Errorf("the log should name the file and not the token:\n%s", log)
	}
	for bearer, want := range map[string]int{token: 200, "wrong": 401} {
		r := must(http.NewRequest(http.MethodGet, "http://"+s.AdminAddr()+"/v1/rules", nil))
		r.Header.Set("Authorization", "Bearer "+bearer)
		answer, err := testenv.ClientFrom("127.0.0.1").Do(r)
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
		if answer.StatusCode != want {
			t.Errorf("status %d, want %d", answer.StatusCode, want)
		}
	}
	s.expect(http.StatusTeapot, "GET /v1/rules", "Authorization: Bearer "+token)
}

func TestReloadKeepsHitsAndSwitchesTheApp(t *testing.T) {
	s := start(t, oneWrite+app(t, ok))
	s.expect(200, "POST /")
	s.reload(oneWrite + "namespace: other\nlisten: 1\n" + app(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
	s.expect(429, "POST /")
	s.expect(202, "GET /")
	if log := s.log.String(); !strings.Contains(log, `need a restart" settings=listen,namespace`) {
		t.Errorf("log:\n%s", log)
	}
	if err := s.Reload(s.file("listen: off\nadmin: 1")); err == nil {
		t.Error("took a file that leaves the open listener nothing to serve")
	}
	s.expect(202, "GET /")
}

func TestReloadsUnderLoadDropAndLeakNothing(t *testing.T) {
	keys := strings.TrimSpace(strings.TrimPrefix(app(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"keys":[]}`) }), "upstream:"))
	versions := []string{
		app(t, ok) + "user: {jwt: {jwks_url: '" + keys + "'}}\n",
		app(t, ok) + "user: {ask: {path: /me, field: id}}\n",
	}
	const rules = "rules: [{name: write, match: POST /**, by: user, limit: 10000 per 1ms}]"
	s := start(t, versions[0]+rules)
	before := runtime.NumGoroutine()

	var load sync.WaitGroup
	var done atomic.Bool
	for range 2 {
		conn := s.dial()
		load.Go(func() {
			defer conn.Close()
			for !done.Load() {
				if got := conn.send(head("POST /", "Content-Length: 1") + "a").reply(); got.status != 200 {
					t.Errorf("status %d during a reload: %s", got.status, got.text())
					return
				}
			}
		})
	}
	for i := range 200 {
		s.reload(versions[(i+1)%2] + rules)
	}
	done.Store(true)
	load.Wait()
	testenv.Eventually(t, "goroutines to level off", func() bool { return runtime.NumGoroutine() <= before+10 })
}

func writeCertificate(t *testing.T, dir string, serial int64) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour)}
	for name, block := range map[string]*pem.Block{
		"cert.pem": {Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))},
		"key.pem":  {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))},
	} {
		testenv.WriteFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(block)))
	}
}

func TestTLSAndRenewal(t *testing.T) {
	dir := t.TempDir()
	writeCertificate(t, dir, 1)
	yaml := fmt.Sprintf("tls: {cert: '%s/cert.pem', key: '%[1]s/key.pem'}\n", dir) +
		app(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Seen", r.Header.Get("X-Forwarded-Proto"))
		})
	s := start(t, yaml)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	for serial := int64(1); serial <= 2; serial++ {
		answer, err := client.Post("https://"+s.Addr(), "text/plain", strings.NewReader("hello"))
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
		got := fmt.Sprint(answer.Proto, " ", answer.Header.Get("Seen"), " ", answer.TLS.PeerCertificates[0].SerialNumber)
		if want := fmt.Sprint("HTTP/2.0 https ", serial); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		writeCertificate(t, dir, serial+1)
		s.reload(yaml)
	}
	s.expect(400, "GET /")
	testenv.Eventually(t, "the failed handshake in the log", func() bool { return strings.Contains(s.log.String(), "a connection failed") })
}

func TestDrainFinishesRequestsAndEndsStreams(t *testing.T) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	s := start(t, app(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			events(w, r)
			return
		}
		close(arrived)
		<-finish
		fmt.Fprint(w, "stored")
	}), func(t *timeouts) { t.streams = brief })
	stream := s.dial().send(head("GET /"))
	stream.reply()
	write := s.dial().send(head("POST /"))
	<-arrived

	done := s.drain()
	stream.expectClosed()
	close(finish)
	if got := write.reply().text(); got != "stored" {
		t.Errorf("answer %q", got)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestThrottledLogCountsWhatItLeavesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out logBuffer
		log := newThrottledLog(slog.New(slog.NewTextHandler(&out, nil)), "failed").std()
		for range 1000 {
			log.Print("one\nline", strings.Repeat("x", 10*maxLogDetail))
		}
		time.Sleep(logInterval)
		log.Print("later")
		if got := out.String(); strings.Count(got, "\n") != 2 || len(got) > 2*maxLogDetail || !strings.HasSuffix(got, "error=later not_logged=999\n") {
			t.Errorf("log: %.300s", got)
		}
	})
}
