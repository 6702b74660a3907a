package server_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

const hourly = "rules: [{name: post, match: POST /, limit: 1 per 1h}]\n"

func TestReload(t *testing.T) {
	s := open(t, hourly, nil)
	s.expect(200, "POST /")

	s.Reload(s.preamble + "listen: 127.0.0.1:1\n" + strings.Replace(hourly, "1h", "3h", 1))
	if got := s.expect(429, "POST /"); got.Seconds < 2*3600 {
		t.Errorf("told to wait %d s, want nearly three hours", got.Seconds)
	}
	if strings.Contains(s.Output(), "restart") {
		t.Error("the file's listen should lose to the flag, on a reload too")
	}

	s.Reload(s.preamble + strings.Replace(hourly, "1 per 1h", "often", 1))
	if !strings.Contains(s.Output(), "slowmode.yaml:3: rules[0].limit") {
		t.Error("the log does not name the mistake")
	}
	s.expect(429, "POST /")

	s.Reload(s.preamble + strings.Replace(hourly, "1 per 1h", "off", 1))
	s.expect(200, "POST /")
}

func TestSIGTERMLetsARequestFinish(t *testing.T) {
	finish := make(chan struct{})
	s := open(t, hourly, func(w http.ResponseWriter, _ *http.Request) {
		<-finish
		fmt.Fprint(w, "stored")
	})
	release := sync.OnceFunc(func() { close(finish) })
	defer release()
	answered := make(chan answer, 1)
	go func() {
		got, _ := s.send("POST /", nil)
		answered <- got
	}()
	testenv.Eventually(t, "the request to arrive", func() bool { return s.arrived.Load() == 1 })
	s.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "the port to close", func() bool {
		_, err := s.send("POST /", nil)
		return err != nil
	})
	release()
	if got, err := <-answered, s.Wait(); got.body != "stored" || err != nil {
		t.Errorf("answer %q, exit %v", got.body, err)
	}
}

func TestKillUnderLoadForgetsNoAdmittedHit(t *testing.T) {
	var admitted sync.Map
	s := open(t, hourly, func(_ http.ResponseWriter, r *http.Request) { admitted.Store(r.Header.Get("X-Real-IP"), true) })
	for round := range 3 {
		var load sync.WaitGroup
		for worker := range 4 {
			load.Go(func() {
				for i, err := 0, error(nil); err == nil; i++ {
					_, err = s.send("POST /", nil, from(fmt.Sprintf("2001:%x:%x:%x::1", round+0xdb8, worker, i)))
				}
			})
		}
		enough := s.arrived.Load() + 20
		testenv.Eventually(t, "some hits", func() bool { return s.arrived.Load() >= enough })
		s.Kill()
		load.Wait()
		s.Restart()
	}
	for address := range admitted.Range {
		if got := must(s.send("POST /", nil, from(address.(string)))); got.status != 429 {
			t.Fatalf("%s was forgotten: status %d", address, got.status)
		}
	}
}

func TestBanSurvivesARestart(t *testing.T) {
	s := open(t, "ban: {after: 3 per 1h, for: 1h}\n"+hourly, nil)
	flooder := from("192.0.2.1")
	testenv.Eventually(t, "the ban", func() bool { return must(s.send("POST /", nil, flooder)).Code == "BLOCKED" })
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	if got := s.expect(429, "POST /", flooder); got.Code != "BLOCKED" {
		t.Errorf("code %s after the restart", got.Code)
	}
	s.expect(200, "GET /", flooder)
	s.expect(200, "POST /", from("192.0.2.2"))
}

func TestUnusableDatabaseIsNamedAndLeftAlone(t *testing.T) {
	s := open(t, hourly, nil)
	s.expect(200, "POST /")
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(s.Dir, "slowmode.db")
	newer := must(os.ReadFile(path))
	const userVersionOffset = 60
	binary.BigEndian.PutUint32(newer[userVersionOffset:], 999)
	for cause, content := range map[string][]byte{"newer": newer, "damaged": bytes.Repeat([]byte("not a database "), 1000)} {
		testenv.WriteFile(t, path, string(content))
		cmd := exec.Command(testenv.Binary(t), "run", "--listen", "127.0.0.1:0", "--admin", "off")
		cmd.Dir = s.Dir
		p := testenv.Start(t, cmd)
		testenv.Eventually(t, "the start to fail", p.Exited)
		if output := p.Output(); p.Wait() == nil || !strings.Contains(output, "slowmode.db") || !strings.Contains(output, cause) {
			t.Errorf("%s: exit %v, output %s", cause, p.Wait(), output)
		}
		if !bytes.Equal(must(os.ReadFile(path)), content) {
			t.Errorf("the %s database was changed", cause)
		}
	}
}

func TestUpstreamAlone(t *testing.T) {
	s := open(t, "", nil)
	upstream := strings.Fields(s.preamble)[1]
	address := testenv.FreeAddr(t)
	cmd := exec.Command(testenv.Binary(t), "run", "--upstream", upstream, "--listen", address, "--admin", "127.0.0.1:0")
	cmd.Dir = t.TempDir()
	testenv.Start(t, cmd)
	testenv.WaitPort(t, address)
	s.URL = "http://" + address
	for i := range 30 {
		s.expect(200, []string{"POST /", "PUT /a", "PATCH /a/b", "DELETE /c"}[i%4], from(fmt.Sprint("192.0.2.", i)))
	}
	if got := s.expect(429, "POST /"); !strings.Contains(got.body, `"rule":"writes"`) {
		t.Errorf("body %s", got.body)
	}
	s.expect(200, "GET /")
}

func TestCheckAPIWithoutAnApp(t *testing.T) {
	t.Setenv("SLOWMODE_API_TOKEN", "api-token-of-a-test-0123456789abcdef")
	s := &site{t: t, Guard: testenv.RunGuard(t, "listen: off\nrules: [{name: tasks, limit: 1 per 1h}]", "--listen", "off")}
	s.URL = s.AdminURL
	headers := []string{"Authorization: Bearer " + os.Getenv("SLOWMODE_API_TOKEN"), "Content-Type: application/json"}
	s.expectBody(200, "POST /v1/check", `{"rule": "tasks", "key": "ann"}`, headers...)
	s.expectBody(429, "POST /v1/check", `{"rule": "tasks", "key": "ann"}`, headers...)
}
