package slowmode

import (
	"fmt"
	"net/http"
	"net/netip"

	"github.com/slowmode/slowmode/internal/match"
)

// Explanation says how the guard reads one request.
type Explanation struct {
	Client netip.Addr
	Exempt bool
	Rules  []Finding
}

// Finding is one rule's part of an Explanation.
type Finding struct {
	Rule    string
	Matched bool
	// Keys are, in words, what a matching rule counts the request against.
	Keys []string
	// Reason says why the rule does not match, or matches and counts nothing.
	Reason string
}

// Explain reads r as Wrap would, body and all, and charges nothing. The error
// says why Wrap would turn r away without counting it.
func (c *Control) Explain(r *http.Request) (Explanation, error) {
	p := c.guard.plan.Load()
	v := newVisit(p, r)
	defer v.release()
	e := Explanation{Exempt: v.identify()}
	e.Client = v.client.Addr
	need, err := v.fill(nil)
	if err == nil && need != bodyUnneeded {
		if unreadable := c.guard.readBody(v, nil, r); unreadable == nil {
			_, err = v.fill(nil)
		} else if need == bodyRequired {
			err = fmt.Errorf("the request would be refused with %d: %s", unreadable.Status, unreadable.Cause)
		}
	}
	if err != nil && !e.Exempt {
		return e, err
	}
	matches := map[int]match.Match{}
	for _, m := range v.request.Matches() {
		matches[m.Rule] = m
	}
	for i, rule := range p.rules {
		e.Rules = append(e.Rules, v.explain(rule, i, matches[i]))
	}
	return e, nil
}

func (v *visit) explain(r *rule, index int, m match.Match) Finding {
	f := Finding{Rule: r.Name, Matched: m.Sure}
	switch off := r.setting.Load().off; {
	case len(r.Match) == 0:
		f.Reason = "it has no pattern, and serves only the check API"
	case off && (m.Sure || m.NeedsBody):
		f.Reason = "its limit is off"
	case m.NeedsBody:
		f.Reason = "the body cannot be read"
	case !m.Sure:
		f.Reason = v.request.WhyNot(index)
	default:
		if err := v.findKeys(r); err != nil {
			f.Reason = err.Error()
		} else if f.Keys = r.keys.Describe(&v.source); len(f.Keys) == 0 {
			f.Reason = "the request has no text to compare"
		}
	}
	return f
}
