package stores

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

func TestSQLite(t *testing.T) {
	url := "sqlite:" + filepath.Join(t.TempDir(), "shared.db")
	s := together(t, url)

	user := fresh()
	s.useUp(user)
	stop := s.load(perUser, http.StatusOK, http.StatusTooManyRequests, http.StatusServiceUnavailable, 0)
	s.awaitRound()
	for _, instance := range s.instances {
		instance.Kill()
	}
	stop()
	for _, instance := range s.instances {
		instance.Restart()
	}
	s.expectNoneAdmitted("after kill -9 of every instance", user)
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	db, _ := testenv.Postgres(t, "--fsync=off")
	onServer(t, db)
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	onServer(t, testenv.MariaDB(t, "--innodb-flush-log-at-trx-commit=2"))
}

func TestRedis(t *testing.T) {
	t.Parallel()
	onServer(t, testenv.Redis(t))
}

func onServer(t *testing.T, db *testenv.Database) {
	s := together(t, db.URL)
	s.outlastFrozenInstance()
	s.rideOut("a freeze", func() { db.Freeze() }, db.Thaw)
	s.rideOut("a kill", db.Kill, db.Restart)
	s.close()

	t.Run("alone", func(t *testing.T) {
		s := newSite(t, 1, db.URL, "local")
		s.stayExactAlone(func() { db.Freeze() }, db.Thaw)
		s.stayExactAlone(db.Kill, db.Restart)
	})
}

func TestRedisSentinel(t *testing.T) {
	t.Parallel()
	sentinel, master, _ := testenv.RedisSentinel(t)
	together(t, sentinel.URL).rideOut("a failover", master.Kill, func() {})
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	url, masters := testenv.RedisCluster(t)
	s := together(t, url)
	s.outlastFrozenInstance()
	s.rideOut("a master's restart", masters[0].Kill, masters[0].Restart)
	testenv.RedisClusterReplica(t, masters, masters[1])
	s.rideOut("the loss of a master", masters[1].Kill, func() {})
}

// together starts three instances and tests them on a healthy store.
//
// They refuse while the store is down. A crowded machine can stall a server for
// long enough, and a 503 then tells the test that this was no fair try.
func together(t *testing.T, storeURL string) *site {
	s := newSite(t, 3, storeURL, "refuse")
	for range 50 {
		s.awaitRound()
	}
	s.decideLikeTheModel()
	s.followOnePanel()
	return s
}

func (s *site) close() {
	for _, instance := range s.instances {
		instance.Kill()
	}
}

func (s *site) awaitRound() {
	s.t.Helper()
	testenv.Eventually(s.t, "a round in which the store was up", s.round)
}

// round has four users post 96 times at once in one room. It reports whether
// the store was up throughout.
func (s *site) round() (fair bool) {
	room, users := fresh(), []string{fresh(), fresh(), fresh(), fresh()}
	admitted := make([]atomic.Int32, len(users))
	got := parallel(96, func(i int) int {
		status := s.post(i, users[i%len(users)], room, "")
		if status == http.StatusOK {
			admitted[i%len(users)].Add(1)
		}
		return status
	})
	fair = got[http.StatusServiceUnavailable] == 0
	if got[http.StatusOK] > perRoom || fair && (got[http.StatusOK] != perRoom || got[http.StatusTooManyRequests] != 96-perRoom) {
		s.t.Fatalf("a room of %d got the answers %v", perRoom, got)
	}
	// What the room refused must have cost its users nothing.
	for i, user := range users {
		rest := s.burst(user, perUser+1)
		fair = fair && rest[http.StatusServiceUnavailable] == 0
		if total := int(admitted[i].Load()) + rest[http.StatusOK]; total > perUser || fair && total != perUser {
			s.t.Fatalf("a user with %d posts in the room then got the answers %v", admitted[i].Load(), rest)
		}
	}
	return fair
}

// decideLikeTheModel sends one sequence, the same on every store, and compares
// each answer with what plain counting gives.
func (s *site) decideLikeTheModel() {
	testenv.Eventually(s.t, "a sequence in which the store was up", func() bool {
		random, prefix, hits := rand.New(rand.NewPCG(6, 6)), fresh(), map[string]int{}
		for step := range 120 {
			user, room := fmt.Sprint(prefix, "user", random.IntN(9)), fmt.Sprint(prefix, "room", random.IntN(3))
			query, want := "", http.StatusOK
			// Only the first steps are refunded: a refund reaches other instances a moment later.
			if step < 20 && hits[user] < perUser-1 && hits[room] < perRoom-1 && random.IntN(3) == 0 {
				query, want = "?invalid", http.StatusUnprocessableEntity
			} else if hits[user] == perUser || hits[room] == perRoom {
				want = http.StatusTooManyRequests
			} else {
				hits[user]++
				hits[room]++
			}
			got := s.post(step, user, room, query)
			if got == http.StatusServiceUnavailable || got != want && s.sawOutage() {
				return false
			} else if got != want {
				s.t.Fatalf("step %d got status %d, want %d", step, got, want)
			}
		}
		return true
	})
}

func (s *site) sawOutage() bool {
	return slices.ContainsFunc(s.instances, func(g *testenv.Guard) bool { return strings.Contains(g.Output(), downLine) })
}

// useUp posts until the user is refused.
func (s *site) useUp(user string) {
	s.t.Helper()
	testenv.Eventually(s.t, "the user to be refused", func() bool { return s.post(0, user, fresh(), "") == http.StatusTooManyRequests })
}

func (s *site) expectNoneAdmitted(when, user string) {
	s.t.Helper()
	testenv.Eventually(s.t, "every instance to decide", func() bool {
		got := s.burst(user, 6)
		if got[http.StatusOK] > 0 {
			s.t.Fatalf("%s, a user at the limit got the answers %v", when, got)
		}
		return got[http.StatusTooManyRequests] == 6
	})
}

// followOnePanel makes each kind of change on one instance, and expects the
// others to obey within a second. Only a stalled machine needs a second try.
func (s *site) followOnePanel() {
	testenv.Eventually(s.t, "every change to spread within a second", func() bool {
		user, prompt := fresh(), true
		s.useUp(user)
		admits := func(instance int) bool { return s.post(instance, user, fresh(), "") == http.StatusOK }
		refuses := func(instance int) bool { return s.post(instance, user, fresh(), "") == http.StatusTooManyRequests }
		// A blocked client's answer is held back, and so cannot be timed.
		listsBlock := func(instance int) bool {
			_, blocks := s.admin(instance, http.MethodGet, "/v1/blocks", "")
			return strings.Contains(blocks, "127.0.0.1")
		}
		for _, change := range []struct {
			method, path, body string
			followed           func(instance int) bool
		}{
			{http.MethodPatch, "/v1/rules/user", `{"limit":"1000 per 1h"}`, admits},
			{http.MethodDelete, "/v1/rules/user/override", "", refuses},
			{http.MethodPost, "/v1/reset", `{"rule":"user","key":"` + user + `"}`, admits},
			{http.MethodPost, "/v1/blocks", `{"address":"127.0.0.1","for":"1h"}`, listsBlock},
			{http.MethodDelete, "/v1/blocks/127.0.0.1", "", func(instance int) bool { return !listsBlock(instance) && admits(instance) }},
		} {
			what := change.method + " " + change.path
			testenv.Eventually(s.t, what, func() bool {
				status, _ := s.admin(0, change.method, change.path, change.body)
				return status != http.StatusServiceUnavailable
			})
			made := time.Now()
			for instance := 1; instance < len(s.instances); instance++ {
				testenv.Eventually(s.t, "the others to follow "+what, func() bool { return change.followed(instance) })
			}
			prompt = prompt && time.Since(made) < time.Second
		}
		return prompt
	})
}

// outlastFrozenInstance stops one instance in mid-load, perhaps holding the locks
// on a room that all post to. The others must go on deciding for that room.
func (s *site) outlastFrozenInstance() {
	for range 3 {
		room, frozen := fresh(), s.instances[2]
		var sent atomic.Int32
		answers := make(chan statuses)
		go func() {
			answers <- parallel(48, func(int) int {
				status := s.post(2, fresh(), room, "")
				if sent.Add(1) == 1 {
					frozen.Signal(syscall.SIGSTOP)
				}
				return status
			})
		}()
		testenv.Eventually(s.t, "the first answer", func() bool { return sent.Load() > 0 })
		admitted := 0
		testenv.Eventually(s.t, "the others to fill the room", func() bool {
			got := parallel(perRoom, func(i int) int { return s.post(i%2, fresh(), room, "") })
			admitted += got[http.StatusOK]
			return got[http.StatusTooManyRequests] > 0
		})
		frozen.Signal(syscall.SIGCONT)
		if admitted += (<-answers)[http.StatusOK]; admitted > perRoom {
			s.t.Errorf("with a frozen instance, a room of %d took %d posts", perRoom, admitted)
		}
	}
}
