package slowmode

import (
	"net/http"
	"sync"

	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/match"
)

// visit turns a request into a ticket. Serving, the wait and explanations all
// go through it.
type visit struct {
	ticket
	plan    *plan
	request match.Request
	client  key.Client
	source  key.Source
	keys    key.List

	askedUser bool
	user      string
	userErr   error
}

var visits = sync.Pool{New: func() any { return new(visit) }}

// newVisit matches the URL of r. The caller must release the visit.
func newVisit(p *plan, r *http.Request) *visit {
	v := visits.Get().(*visit)
	v.plan, v.source.Request = p, r
	v.request.Reset(p.matcher, r)
	return v
}

func (v *visit) release() {
	v.request.Close()
	v.plan, v.source.Request, v.askedUser, v.user, v.userErr = nil, nil, false, "", nil
	visits.Put(v)
}

// identify finds the client, and reports whether it is exempt.
func (v *visit) identify() (exempt bool) {
	v.client = v.plan.resolver.Resolve(v.source.Request)
	v.source.Addr, v.source.Form = v.client.Addr, &v.request
	return v.plan.exempt.Contains(v.client.Addr)
}

// bodyNeed is how much the unread body matters.
type bodyNeed int

const (
	bodyUnneeded bodyNeed = iota
	bodyObserved          // only rules that refuse nothing want it
	bodyRequired
)

// fill makes the ticket for the rules that can be judged on what has been read,
// leaving out those that skip picks.
func (v *visit) fill(skip func(*rule, *setting) bool) (need bodyNeed, err error) {
	v.reset()
	for _, m := range v.request.Matches() {
		r := v.plan.rules[m.Rule]
		s := r.setting.Load()
		switch {
		case s.off || skip != nil && skip(r, s):
		case m.NeedsBody && s.observe:
			need = max(need, bodyObserved)
		case m.NeedsBody:
			need = bodyRequired
		default:
			if err := v.findKeys(r); err != nil {
				if s.observe {
					continue
				}
				return need, err
			}
			for i := range v.keys.Len() {
				v.add(r, s, r.book.ID(v.keys.At(i)))
			}
		}
	}
	return need, nil
}

// findKeys leaves the request's keys under r in v.keys.
func (v *visit) findKeys(r *rule) error {
	v.source.User = ""
	if r.Key != nil {
		v.source.User = r.Key(v.source.Request)
	} else if r.byUser {
		if v.findUser(); v.userErr != nil {
			return v.userErr
		}
		v.source.User = v.user
	}
	return r.keys.FromRequest(&v.keys, &v.source)
}

func (v *visit) findUser() {
	if v.askedUser {
		return
	}
	v.askedUser = true
	if v.plan.User != nil {
		v.user, v.userErr = v.plan.User(v.source.Request)
	} else if lines := v.source.Request.Header.Values(v.plan.UserHeader); v.client.Trusted && len(lines) > 0 {
		v.user = lines[len(lines)-1] // a proxy that appends puts its own line last
	}
}

// guarded reports whether some rule, in any mode, is known to match.
func (v *visit) guarded() bool {
	for _, m := range v.request.Matches() {
		if m.Sure {
			return true
		}
	}
	return false
}
