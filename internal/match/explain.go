package match

import (
	"fmt"
	"slices"
	"strings"
)

// WantedFields names the fields that could still make a rule match if the
// unread body held them.
func (q *Request) WantedFields() []string {
	var names []string
	for _, m := range q.Matches() {
		if m.Sure {
			continue
		}
		for _, r := range q.set.rules[m.Rule].routes {
			if !q.reaches(r) || q.judge(r) != maybe {
				continue
			}
			if q.judgeMethod(r) == maybe {
				names = append(names, overrideField)
			}
			for i, t := range r.terms {
				if q.judgeTerm(r, i) == maybe {
					names = append(names, t.name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// WhyNot says why none of a rule's patterns matches, on a line for each, or "" if one does.
func (q *Request) WhyNot(rule int) string {
	routes := q.set.rules[rule].routes
	if len(routes) == 0 {
		return "the rule has no pattern"
	}
	reasons := make([]string, len(routes))
	for i, r := range routes {
		reason := q.whyNot(r)
		if reason == "" {
			return ""
		}
		reasons[i] = r.text + ": " + reason
	}
	return strings.Join(reasons, "\n")
}

func (q *Request) whyNot(r *route) string {
	switch {
	case !q.reaches(r):
		return fmt.Sprintf("the path is %q", q.Path())
	case r.host != nil && !q.hasHost(r.host):
		return fmt.Sprintf("the host is %q", q.r.Host)
	case q.judgeMethod(r) != yes && len(r.methods) == 0:
		return "the request is a CORS preflight"
	case q.judgeMethod(r) != yes:
		return "the method is " + q.r.Method
	}
	for i, t := range r.terms {
		switch v := q.judgeTerm(r, i); {
		case v == yes:
		case t.header:
			return "the request has no " + t.text
		case r.queryOnly:
			return "the query has no " + t.text + ", and the rule reads no body (fields: query)"
		case v == maybe:
			return "the query has no " + t.text + ", and the body was not read"
		default:
			return "neither the query nor the body has " + t.text
		}
	}
	return ""
}

// reaches reports whether the request's path matches r.
func (q *Request) reaches(r *route) bool {
	return slices.ContainsFunc(q.places, func(p *place) bool {
		_, found := slices.BinarySearchFunc(p.routes, r, func(a, b *route) int { return a.number - b.number })
		return found
	})
}
