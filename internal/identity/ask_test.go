package identity

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode/internal/key"
)

// site is an app behind NewAsk. Unless told otherwise, it knows the session
// "of-NAME" as the user NAME.
type site struct {
	user    UserFunc
	handler http.HandlerFunc
	lookups atomic.Int32
	log     bytes.Buffer
}

func whoAmI(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie("s_id"); err == nil && strings.HasPrefix(cookie.Value, "of-") {
		_, _ = fmt.Fprintf(w, `{"user":{"id":%q}}`, cookie.Value[len("of-"):])
		return
	}
	w.WriteHeader(http.StatusUnauthorized)
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(status)
		if _, err := io.WriteString(w, body); err != nil {
			panic(http.ErrAbortHandler)
		}
	}
}

// withSite runs test on a fake clock.
func withSite(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &site{handler: whoAmI}
		app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.lookups.Add(1)
			s.handler(w, r)
		})
		var err error
		s.user, err = NewAsk(Ask{
			Path: "/api.php?action=me", Field: "user.id", Cookies: []string{"s_id"},
			ClientIPHeader: "CF-Connecting-IP", Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
		}, app, func(r *http.Request) netip.Prefix {
			addr, _ := key.ParseAddr(r.RemoteAddr)
			return key.Group(addr, 0)
		})
		if err != nil {
			t.Fatal(err)
		}
		test(t, s)
	})
}

func (s *site) wantLookups(t *testing.T, want int32) {
	t.Helper()
	if got := s.lookups.Load(); got != want {
		t.Errorf("%d lookups, want %d", got, want)
	}
}

func session(id ...any) *http.Request { return request("Cookie", "s_id="+fmt.Sprint(id...)) }

func TestAskSendsOnlyTheLogin(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		wantUser(t, s.user, request("Cookie", "theme=dark"), "")
		s.wantLookups(t, 0)

		var got *http.Request
		s.handler = func(_ http.ResponseWriter, r *http.Request) { got = r }
		r := request("Cookie", "theme=dark; s.id=%61;s_id=b; xs_id=c", "theme=light", "a=1,s_id=d; S%5FID=e")
		want := http.Header{"Authorization": {"Bearer x"}, "X-Forwarded-For": {"198.51.100.1"}, "Cf-Connecting-Ip": {"198.51.100.1"}}
		for name, lines := range want {
			r.Header[name] = lines
		}
		r.Header.Set("X-Http-Method-Override", "DELETE")
		r.Header.Set("Accept-Encoding", "gzip")
		wantUser(t, s.user, r, "")
		want["Cookie"], want["Accept"] = []string{"s.id=%61; s_id=b", "a=1,s_id=d; S%5FID=e"}, []string{"application/json"}
		if !reflect.DeepEqual(got.Header, want) {
			t.Errorf("the app got\n%v, want\n%v", got.Header, want)
		}
		if got.Method != http.MethodGet || got.URL.String() != "/api.php?action=me" || got.Host != r.Host || got.RemoteAddr != r.RemoteAddr {
			t.Errorf("the app got %+v", got)
		}
	})
}

func TestAskReadsAnswers(t *testing.T) {
	for _, c := range []struct {
		handler   http.HandlerFunc
		user, log string
	}{
		{answering(200, "\ufeff"+`{"user":{"id":9007199254740993}}`), "9007199254740993", ""},
		{answering(200, `{"user":null}`), "", ""},
		{answering(200, `{"user":{"id":0}}`), "", ""},
		{answering(403, `{"user":{"id":1}}`), "", ""},
		{answering(302, "log in first"), "", ""},
		{answering(404, ""), "", "status 404"},
		{answering(502, `{"user":{"id":1}}`), "", "status 502"},
		{answering(200, "<html>"), "", "not JSON"},
		{answering(200, strings.Repeat(" ", 1<<20)), "", "longer than 256 KiB"},
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "", "longer than 2s"},
	} {
		withSite(t, func(t *testing.T, s *site) {
			s.handler = c.handler
			wantUser(t, s.user, session("x"), c.user)
			if got := s.log.String(); !strings.Contains(got, c.log) || c.log == "" && got != "" {
				t.Errorf("logged %q, want %q", got, c.log)
			}
		})
	}
}

func TestAskFollowsASession(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		step := func(after time.Duration, status int, id, want string, lookups int32) {
			t.Helper()
			time.Sleep(after)
			s.handler = answering(status, `{"user":{"id":"`+id+`"}}`)
			wantUser(t, s.user, session("x"), want)
			s.wantLookups(t, lookups)
		}
		step(0, 401, "", "", 1)
		step(0, 200, "ann", "ann", 2) // logs in at once
		step(userMaxAge-1, 200, "bob", "ann", 2)
		step(1, 200, "bob", "bob", 3)
		step(userMaxAge, 500, "", "bob", 4) // the last answer stands in
		step(0, 401, "", "", 5)
		step(nobodyMaxAge-1, 200, "ann", "", 5)
		step(1, 200, "ann", "ann", 6)
	})
}

func TestAskLimitsInventedCookies(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		wantUser(t, s.user, session("of-ann"), "ann")
		time.Sleep(userMaxAge)
		for i := range 20 {
			wantUser(t, s.user, session("invented", i), "")
		}
		var spent interface{ RetryAfter() time.Duration }
		if _, err := s.user(session("of-bob")); !errors.As(err, &spent) || spent.RetryAfter() != 10*time.Second {
			t.Fatalf("past the limit: %v", err)
		}
		wantUser(t, s.user, session("of-ann"), "ann") // known before
		s.wantLookups(t, 21)

		elsewhere := session("of-cy")
		elsewhere.RemoteAddr = "198.51.100.1:1"
		wantUser(t, s.user, elsewhere, "cy")
		time.Sleep(spent.RetryAfter())
		wantUser(t, s.user, session("of-bob"), "bob")
	})
}

func TestAskLimitsOneLoginInManySpellings(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		for i := range 200 {
			if got, err := s.user(session("of-ann; s_id=", i)); got != "ann" && err == nil {
				t.Fatalf("spelling %d counts as %q", i, got)
			}
		}
		s.wantLookups(t, 40)
	})
}

func TestAskServesACrowdBehindOneAddress(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(50 * time.Millisecond)
			whoAmI(w, r)
		}
		var crowd sync.WaitGroup
		for i := range 500 {
			crowd.Go(func() { wantUser(t, s.user, session("of-u", i%100), fmt.Sprint("u", i%100)) })
		}
		crowd.Wait()
		s.wantLookups(t, 100)
	})
}

func TestAskCapsLookupsInFlight(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.handler = func(http.ResponseWriter, *http.Request) { time.Sleep(2 * askTimeout) }
		var raid sync.WaitGroup
		var busy atomic.Int32
		for i := range 100 {
			raid.Go(func() {
				r := session(i)
				r.RemoteAddr = fmt.Sprintf("198.51.100.%d:1", i)
				if _, err := s.user(r); errors.Is(err, errBusy) {
					busy.Add(1)
				}
			})
		}
		raid.Wait()
		s.wantLookups(t, maxInFlight)
		if got := busy.Load(); got != 100-maxInFlight {
			t.Errorf("%d were told that the app is busy", got)
		}
	})
}

func TestAskMistakes(t *testing.T) {
	var fields []string
	for _, m := range (Ask{Path: "http://app/me", Cookies: []string{"a", "b=c"}}).Validate() {
		fields = append(fields, m.Field)
	}
	if want := []string{"user.ask.path", "user.ask.field", "user.ask.cookies[1]"}; !reflect.DeepEqual(fields, want) {
		t.Errorf("got %v, want %v", fields, want)
	}
}
