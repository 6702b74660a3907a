package stores

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

const downLine, backLine = "the store is down", "the store is back"

// rideOut puts the store through a fault under load. Afterwards the instances
// must be exact again, and remember the hits from before.
func (s *site) rideOut(fault string, begin, end func()) {
	s.t.Helper()
	user := fresh()
	s.useUp(user)
	// A store may come back without the hits of a burst that the fault cut in two.
	stop := s.load(2*perUser, http.StatusOK, http.StatusTooManyRequests, http.StatusServiceUnavailable)
	s.awaitRound()
	var logged []int
	for _, instance := range s.instances {
		logged = append(logged, len(instance.Output()))
	}
	begin()
	for i, instance := range s.instances {
		testenv.Eventually(s.t, "the instance to notice "+fault, func() bool {
			return s.storeIs(i, "down") || strings.Contains(instance.Output()[logged[i]:], backLine)
		})
	}
	end()
	s.awaitRestored()
	stop()
	s.expectNoneAdmitted("after "+fault, user)
	s.awaitRound()
}

// awaitRestored waits until every instance has written its hits back.
func (s *site) awaitRestored() {
	s.t.Helper()
	s.awaitStore("up")
	for _, instance := range s.instances {
		testenv.Eventually(s.t, "the log to say that "+backLine, func() bool {
			log := instance.Output()
			return strings.LastIndex(log, backLine) > strings.LastIndex(log, downLine)
		})
	}
}

// stayExactAlone checks the default policy: one instance is exact before, during
// and after an outage, waits no more once it knows, and hands all its hits back.
func (s *site) stayExactAlone(begin, end func()) {
	s.t.Helper()
	before, across, during := fresh(), fresh(), fresh()
	s.expectBurst("before the outage", before, perUser)
	s.burst(across, 2)
	stop := s.load(perUser, http.StatusOK, http.StatusTooManyRequests)

	begin()
	s.expectBurst("as the outage begins", across, perUser-2)
	s.awaitStore("down")
	s.expectBurst("in the outage", before, 0)
	s.expectBurst("in the outage", during, perUser)
	testenv.Eventually(s.t, "two requests in less time than one wait for the store", func() bool {
		start := time.Now()
		s.post(0, fresh(), fresh(), "")
		s.post(0, fresh(), fresh(), "")
		return time.Since(start) < 300*time.Millisecond
	})
	if _, metrics := s.admin(0, http.MethodGet, "/metrics", ""); !strings.Contains(metrics, "slowmode_store_up 0") {
		s.t.Error("the metrics do not show the outage")
	}

	end()
	s.awaitRestored()
	stop()
	for line := range strings.Lines(s.instances[0].Output()) {
		if !strings.HasPrefix(line, "time=") || strings.Contains(line, testenv.DatabasePassword) {
			s.t.Errorf("the log has the line %q", line)
		}
	}
	s.client.CloseIdleConnections()
	s.instances[0].Restart()
	for _, user := range []string{before, across, during} {
		s.expectRemembered(user)
	}
}

// expectRemembered checks that the store, and not just an instance, has the user at the limit.
func (s *site) expectRemembered(user string) {
	s.t.Helper()
	if got := s.burst(user, 1); got[http.StatusTooManyRequests] != 1 && !s.sawOutage() {
		s.t.Errorf("after the outage and a restart, a user at the limit got the answer %v", got)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	prlimit := testenv.Need(t, "prlimit")
	s := newSite(t, 1, "sqlite:"+filepath.Join(t.TempDir(), "slowmode.db"), "local")
	// The limit on file size is for the log too, so SQLite's must first outgrow it.
	for range 10 {
		parallel(32, func(int) int { return s.post(0, fresh(), fresh(), "") })
	}
	limitFiles := func(size string) func() {
		return func() {
			testenv.Run(t, exec.Command(prlimit, "--pid", strconv.Itoa(s.instances[0].PID()), "--fsize="+size+":"))
		}
	}
	s.stayExactAlone(limitFiles("65536"), limitFiles("unlimited"))
}

func TestPolicies(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	allowing, refusing := newSite(t, 1, db.URL, "allow"), newSite(t, 1, db.URL, "refuse")
	db.Freeze()
	if got := allowing.burst(fresh(), 16); got[http.StatusOK] != 16 {
		t.Errorf("allow gave the answers %v", got)
	}
	if got := refusing.burst(fresh(), 16); got[http.StatusServiceUnavailable] != 16 {
		t.Errorf("refuse gave the answers %v", got)
	}
	if status, body := refusing.admin(0, http.MethodGet, "/readyz", ""); status != http.StatusServiceUnavailable {
		t.Errorf("refuse is ready: %d %s", status, body)
	}
	if status, body := refusing.send(http.MethodGet, refusing.instances[0].URL, "", http.Header{}); status != http.StatusOK {
		t.Errorf("a request that matches no rule got %d %s", status, body)
	}
	if err := allowing.instances[0].Stop(); err != nil {
		t.Errorf("stopping beside a frozen store: %v", err)
	}
}

func TestNamespacesKeepSitesApart(t *testing.T) {
	t.Parallel()
	url, user := "sqlite:"+filepath.Join(t.TempDir(), "slowmode.db"), fresh()
	newSite(t, 1, url, "local").expectBurst("on one site", user, perUser)
	newSite(t, 1, url, "local").expectBurst("on another site", user, perUser)
}

func TestWrongPasswordAtStart(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	cmd := exec.Command(testenv.Binary(t), "run", "--upstream", "http://"+testenv.FreeAddr(t), "--listen", testenv.FreeAddr(t), "--admin", "off",
		"--store", strings.Replace(db.URL, testenv.DatabasePassword, "hunter2", 1))
	cmd.Dir = t.TempDir()
	p := testenv.Start(t, cmd)
	if err := p.Wait(); err == nil || !strings.Contains(p.Output(), "WRONGPASS") || strings.Contains(p.Output(), "hunter2") {
		t.Errorf("slowmode ended with %v", err)
	}
}
