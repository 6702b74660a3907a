package slowmode

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/match"
	"github.com/slowmode/slowmode/internal/refusal"
)

// Wrap returns a handler that refuses what is over a limit and passes the rest
// to next, unchanged. It also serves the browser script, /.slowmode/slowmode.js,
// and that script's questions at /.slowmode/wait.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := g.plan.Load()
		if name, ours := strings.CutPrefix(r.URL.Path, "/.slowmode/"); ours {
			g.serveOwn(p, w, r, name)
			return
		}
		v := newVisit(p, r)
		defer v.release()
		if len(v.request.Matches()) == 0 || v.identify() {
			next.ServeHTTP(w, r)
			return
		}
		if !g.admit(v, w, r) {
			return
		}
		if v.at == 0 {
			next.ServeHTTP(w, r)
			return
		}
		answer := &response{ResponseWriter: w, guard: g, ticket: &v.ticket}
		defer answer.detach()
		next.ServeHTTP(answer, r)
		answer.finish(http.StatusOK)
	})
}

// admit decides on a request that some rule may match. Unless it reports true,
// it has answered.
func (g *Guard) admit(v *visit, w http.ResponseWriter, r *http.Request) bool {
	if v.client.Shared {
		g.noticeProxy(v)
	}
	if g.board.AnyBlocks() {
		if wait := g.board.Blocked(v.client.Addr); wait > 0 {
			return g.admitBlocked(v, w, r, wait)
		}
	}
	need, err := v.fill(nil)
	if err == nil && need != bodyUnneeded {
		if len(v.claims) > 0 && g.ledger.Screen(v.claims) {
			return g.conclude(v, w, r)
		}
		if unreadable := g.readBody(v, w, r); unreadable == nil {
			_, err = v.fill(nil)
		} else if need == bodyRequired {
			hangUpAfter(w, r)
			v.plan.problem(w, r, unreadable.Status, unreadable.Code, unreadable.Cause)
			return false
		}
	}
	if err != nil {
		g.refuseKeyless(v, w, r, err)
		return false
	}
	if len(v.claims) == 0 {
		return true
	}
	if v.at, err = g.ledger.Charge(v.claims); err == nil {
		return g.conclude(v, w, r)
	}
	if v.enforces() {
		v.plan.problem(w, r, http.StatusServiceUnavailable, "UNAVAILABLE", "The site cannot take this request right now. Try again in a moment.")
	}
	return !v.enforces()
}

func (g *Guard) readBody(v *visit, w http.ResponseWriter, r *http.Request) *match.BodyError {
	err := v.request.ReadBody(w, g.spool, v.plan.MaxBody)
	r.Body = v.request.Body()
	return err
}

// conclude counts a request whose verdicts are in, and answers it if it is refused.
func (g *Guard) conclude(v *visit, w http.ResponseWriter, r *http.Request) (admitted bool) {
	for i := range v.lines {
		l := &v.lines[i]
		c := v.tightest(l)
		if n := g.count(l.rule, c, v.at != 0); n > 0 {
			var user string
			if l.rule.byUser {
				user = v.user
			}
			g.record(v.plan, l.rule, c, n, v.client.Addr, user)
		}
	}
	if v.at != 0 {
		return true
	}
	g.strike(v, r)
	v.addFields(w.Header())
	v.plan.refuse(w, r, v.decision())
	return false
}

// lookupRule refuses a client whose user may not be looked up yet.
var lookupRule = &rule{code: refusal.RateLimited, answer: refusal.New(refusal.RateLimited, "", nil)}

// refuseKeyless answers a request whose key could not be made.
func (g *Guard) refuseKeyless(v *visit, w http.ResponseWriter, r *http.Request, err error) {
	var later interface{ RetryAfter() time.Duration }
	switch {
	case errors.Is(err, key.ErrTooMany):
		v.plan.problem(w, r, http.StatusBadRequest, "TOO_MANY_VALUES", "Not accepted: "+err.Error()+".")
	case errors.As(err, &later):
		g.strike(v, r)
		v.plan.refuse(w, r, Decision{RetryAfter: max(later.RetryAfter(), time.Millisecond), rule: lookupRule})
	default:
		v.plan.problem(w, r, http.StatusServiceUnavailable, "UNAVAILABLE", "The site cannot tell who you are right now. Try again in a moment.")
	}
}

var blockedAnswer = refusal.New(refusal.Blocked, "", nil)

func (d Decision) answer() *refusal.Answer {
	if d.rule == nil {
		return blockedAnswer
	}
	return d.rule.answer
}

func (p *plan) refuse(w http.ResponseWriter, r *http.Request, d Decision) {
	p.prepareAnswer(w, r)
	if p.OnRefusal == nil {
		d.answer().Write(w, r, d.RetryAfter)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	if d.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(refusal.Seconds(d.RetryAfter)))
	}
	p.OnRefusal(w, r, d)
}

func (p *plan) problem(w http.ResponseWriter, r *http.Request, status int, code, cause string) {
	p.prepareAnswer(w, r)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	refusal.Problem(w, r, status, code, cause)
}

// prepareAnswer sets the headers of any answer that the guard gives in the app's place.
func (p *plan) prepareAnswer(w http.ResponseWriter, r *http.Request) {
	if len(p.origins) > 0 {
		p.origins.Allow(w.Header(), r)
	}
	const worthReading = 16 << 10
	if r.ContentLength < 0 || r.ContentLength > worthReading {
		hangUpAfter(w, r)
	}
}

// hangUpAfter lets the answer go out at once. To keep the connection, net/http
// would first read the rest of the body.
func hangUpAfter(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
}

// proxyNotice tells the operator that all visitors seem to share one address.
type proxyNotice struct{ peer, remedy string }

// noticeProxy makes the notice, once.
func (g *Guard) noticeProxy(v *visit) {
	if v.plan.proxyNotice.Load() != nil {
		return
	}
	n := &proxyNotice{peer: "unix"}
	if v.client.Addr.IsValid() {
		n.peer = v.client.Addr.String()
	}
	n.remedy = "trusted_proxies: [" + n.peer + "]"
	message := "guarded requests come from a local peer that is not trusted: if it is a proxy, all its visitors count as one; add this line"
	if v.client.Addr.Is6() {
		n.remedy = `trusted_proxies: ["` + n.peer + `"]`
	}
	if v.client.Trusted {
		n.remedy = "proxy_set_header " + v.plan.ClientIPHeader + " $remote_addr;"
		message = "a trusted proxy sends no visitor's address, so all its visitors count as one; have it set the header, as with this line in nginx"
	}
	if v.plan.proxyNotice.CompareAndSwap(nil, n) {
		g.logger.Warn(message, "peer", n.peer, "line", n.remedy)
	}
}
