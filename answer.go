package slowmode

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/refusal"
)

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
