package match

import (
	"net/http"
	"slices"
	"sort"
	"strings"
)

// maxScratch is the most scratch space that a Request carries over to its next use.
const maxScratch = 16 << 10

// A Request is an HTTP request as a Set reads it. The zero value is ready for
// Reset, and one Request can serve many requests in turn, without allocating.
// It is not safe for concurrent use.
type Request struct {
	set     *Set
	r       *http.Request
	unread  bool     // there is a body, and its fields are not known
	places  []*place // that the path leads to
	matches []Match
	body    *body // set by ReadBody

	seen        []source // by fact: where the request showed it
	facts       []fact   // those that it showed
	values      []values // by field slot
	headersRead bool

	path                  pathBuffer
	name, decoded, folded []byte
}

// A Match says that a rule applies, or still might.
type Match struct {
	Rule      int  // index in the list given to NewSet
	Sure      bool // one of its patterns matches
	NeedsBody bool // the unread body could make it match, or may hold its key's fields
}

// Reset starts on r, without touching its body. Close must follow.
func (q *Request) Reset(s *Set, r *http.Request) {
	if q.r != nil {
		q.Close()
	}
	q.set, q.r = s, r
	q.unread, q.headersRead = hasBody(r), false
	q.places = q.places[:0]
	for _, f := range q.facts {
		q.seen[f] = 0
	}
	q.facts = q.facts[:0]
	if len(q.seen) < s.facts {
		q.seen = make([]source, s.facts)
	}
	q.findPlaces()
	if len(q.places) > 0 {
		q.readQuery()
	}
	q.findMatches()
}

// hasBody allows for requests made in the same process, which have no
// RequestURI and whose length of 0 may mean unknown.
func hasBody(r *http.Request) bool {
	return r.ContentLength != 0 || r.RequestURI == "" && r.Body != nil && r.Body != http.NoBody
}

// Close frees what ReadBody stored and drops all references to the request.
func (q *Request) Close() {
	if q.body != nil {
		q.body.release()
		q.body = nil
	}
	q.forgetValues()
	q.set, q.r = nil, nil
	if cap(q.path.clean)+cap(q.path.decoded)+cap(q.name)+cap(q.decoded)+cap(q.folded) > maxScratch {
		q.path, q.name, q.decoded, q.folded = pathBuffer{}, nil, nil, nil
	}
}

// Matches lists, in rule order, the rules that apply or still might. After a
// successful ReadBody all are sure and none needs the body. The result must not
// be changed, and is valid until the next ReadBody or Reset.
func (q *Request) Matches() []Match { return q.matches }

func (q *Request) findMatches() {
	q.matches = q.matches[:0]
	for _, p := range q.places {
		if q.unread && len(p.pending)+len(p.picky) > 0 {
			if q.r.Method != http.MethodPost {
				q.consider(p.routes)
				continue
			}
			q.addPending(p.pending)
			q.consider(p.picky)
		}
		q.consider(p.loose)
		for _, f := range q.facts {
			q.consider(p.anchored[f])
		}
	}
}

func (q *Request) addPending(pending []Match) {
	if len(q.matches) == 0 {
		q.matches = append(q.matches, pending...)
		return
	}
	for _, m := range pending {
		q.matches = addMatch(q.matches, m)
	}
}

func (q *Request) consider(routes []*route) {
	for _, r := range routes {
		if v := q.judge(r); v != no {
			q.matches = addMatch(q.matches, Match{Rule: r.rule, Sure: v == yes, NeedsBody: v == maybe || q.unread && r.keyFields})
		}
	}
}

// addMatch keeps matches in order, with one for each rule: a sure one if there is any.
func addMatch(matches []Match, m Match) []Match {
	if len(matches) == 0 || matches[len(matches)-1].Rule < m.Rule {
		return append(matches, m)
	}
	i := sort.Search(len(matches), func(i int) bool { return matches[i].Rule >= m.Rule })
	if matches[i].Rule != m.Rule {
		return slices.Insert(matches, i, m)
	}
	if m.Sure {
		matches[i] = m
	}
	return matches
}

// A verdict is ordered so that min is "and" and max is "or".
type verdict uint8

const (
	no    verdict = iota
	maybe         // the unread body decides
	yes
)

// judge gives the verdict on a route whose path matches.
func (q *Request) judge(r *route) verdict {
	v := yes
	for i := range r.facts {
		if v = min(v, q.judgeTerm(r, i)); v == no {
			return no
		}
	}
	if r.host != nil && !q.hasHost(r.host) {
		return no
	}
	return min(v, q.judgeMethod(r))
}

func (q *Request) judgeTerm(r *route, i int) verdict {
	if r.terms[i].header {
		q.readHeaders()
		return q.judgeFact(r.facts[i], false)
	}
	return q.judgeFact(r.facts[i], !r.queryOnly)
}

func (q *Request) judgeFact(f fact, bodyCounts bool) verdict {
	switch seen := q.seen[f]; {
	case seen&inHead != 0, bodyCounts && seen != 0:
		return yes
	case bodyCounts && q.unread:
		return maybe
	}
	return no
}

func (q *Request) judgeMethod(r *route) verdict {
	method := q.r.Method
	if len(r.methods) == 0 {
		if !isPreflight(q.r) {
			return yes
		}
		q.readHeaders()
		return q.judgeFact(q.set.anyOverride, false)
	}
	for _, m := range r.methods {
		if m == method || len(m) == len(method) && strings.EqualFold(m, method) {
			return yes
		}
	}
	// Frameworks look for _method in the body of a POST only.
	bodyCounts := !r.queryOnly && strings.EqualFold(method, http.MethodPost)
	q.readHeaders()
	v := no
	for _, f := range r.overrides {
		v = max(v, q.judgeFact(f, bodyCounts))
	}
	return v
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && !hasBody(r) && len(r.Header["Access-Control-Request-Method"]) > 0
}

// hasHost also tries X-Forwarded-Host, which apps behind a proxy route by.
func (q *Request) hasHost(want glob) bool {
	if q.isHost(want, q.r.Host) {
		return true
	}
	for _, line := range q.r.Header["X-Forwarded-Host"] {
		for host := range strings.SplitSeq(line, ",") {
			if q.isHost(want, strings.TrimSpace(host)) {
				return true
			}
		}
	}
	return false
}

func (q *Request) isHost(want glob, host string) bool {
	q.decoded = append(q.decoded[:0], hostName(host)...)
	q.folded = appendFolded(q.folded[:0], q.decoded)
	return want.matches(q.folded)
}
