package slowmode

import (
	"net/http"
	"strings"

	"github.com/slowmode/slowmode/internal/match"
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
