package replay

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/match"
	"github.com/slowmode/slowmode/internal/status"
	"github.com/slowmode/slowmode/internal/window"
)

// rule is a valid rule, ready to judge with, and what has been found about it.
type rule struct {
	RuleReport
	configured slowmode.Rule

	matcher      match.Rule
	keys         key.Builder
	refunds      status.Set
	limit        window.Limit
	off, observe bool
	book         *ledger.Book

	// secretKey is set if a key may be a token or a name. The report then shows
	// the address that sent it.
	secretKey bool
	sender    key.List

	peaks map[int]int // clients by the most requests they made in one window
}

func newRule(c slowmode.Rule, ipv6Prefix int, hits *ledger.Ledger) *rule {
	r := &rule{
		configured: c,
		matcher:    match.Rule{QueryOnly: c.QueryOnly},
		keys:       key.Builder{MinText: c.MinText, IPv6Prefix: ipv6Prefix},
		limit:      window.Of(c.Limit.Count, c.Limit.Per),
		off:        c.Limit.Off(),
		observe:    strings.EqualFold(string(c.Mode), string(slowmode.Observe)),
		book:       hits.Book(c.Name),
		peaks:      map[int]int{},
	}
	r.book.Retain(r.limit.Retention())
	r.RuleReport = RuleReport{Name: c.Name, Limit: c.Limit.String(), Mode: slowmode.Enforce, By: c.By, Offenders: []Offender{}}
	if r.observe {
		r.Mode = slowmode.Observe
	}
	if len(r.By) == 0 {
		r.By = []string{key.IP.String()}
	}
	for _, text := range c.Match {
		pattern, _ := match.ParsePattern(text)
		r.matcher.Patterns = append(r.matcher.Patterns, pattern)
	}
	onText := false
	for _, text := range r.By {
		part, _ := key.ParsePart(text)
		r.keys.Parts = append(r.keys.Parts, part)
		r.secretKey, onText = r.secretKey || part.Name != "", onText || part.Kind == key.Text
		if part.Kind == key.Field || part.Kind == key.Text {
			r.matcher.Fields = append(r.matcher.Fields, part.Name)
		}
	}
	r.refunds, _ = status.Refunds(c.Refund, onText)
	return r
}

// keyIsLogged reports whether the log holds every part of a request's key.
// Counting by address in its place, as the guard does for a part that is truly
// missing, would report refusals that the rule would never make.
func (r *rule) keyIsLogged(src *key.Source) bool {
	for _, part := range r.keys.Parts {
		logged := true
		switch part.Kind {
		case key.User, key.Cookie:
			logged = false
		case key.Field, key.Text:
			method := src.Request.Method
			logged = method == http.MethodGet || method == http.MethodHead || len(src.Form.Field(part.Name)) > 0
		case key.Header:
			logged = false
			key.EachHeader(src.Request, part.Name, func(value string) bool {
				logged = value != ""
				return !logged
			})
		}
		if !logged {
			return false
		}
	}
	return true
}

// blindSpots says what of the rule the logs do not show.
func (r *rule) blindSpots(hostless bool) (notes []string) {
	has := func(test func(match.Pattern) bool) bool { return slices.ContainsFunc(r.matcher.Patterns, test) }
	if len(r.matcher.Patterns) == 0 {
		return []string{"It has no match: it serves only Allow and /v1/check, which a log does not show."}
	}
	for _, part := range r.keys.Parts {
		why := map[key.Kind]string{
			key.User:   "a log does not say who the user is",
			key.Cookie: "a log holds no cookies",
			key.Header: "the log lacks that header",
			key.Field:  "a log holds no bodies",
			key.Text:   "a log holds no bodies",
		}[part.Kind]
		if why != "" && (r.Unjudged > 0 || r.Matched == 0) {
			notes = append(notes, "It counts by "+part.String()+", and "+why+".")
		}
	}
	if !r.configured.QueryOnly && has(match.Pattern.HasFields) {
		notes = append(notes, "A log holds no bodies, so only requests with the pattern's fields in the URL are matched.")
	}
	if hostless && has(namesHost) {
		notes = append(notes, "A pattern names a host, and lines without one cannot match it; put $host (nginx) or %v (Apache) in front of the log's format.")
	}
	if has(namesHeader) {
		notes = append(notes, "A pattern names a header, which can match only where the log has it.")
	}
	return notes
}

func namesHost(p match.Pattern) bool {
	before, _, _ := strings.Cut(p.String(), "/")
	return strings.Trim(before[strings.LastIndexAny(before, " \t")+1:], "*") != ""
}

func namesHeader(p match.Pattern) bool {
	_, query, _ := strings.Cut(p.String(), "?")
	return strings.Contains(query, "header:")
}

func (r *rule) finish(hostless bool) {
	r.Notes = r.blindSpots(hostless)
	r.Judged = r.Matched > r.Unjudged || len(r.Notes) == 0
	r.Tightest99, r.Tightest999 = r.tightest(990), r.tightest(999)
}

// tightest returns the smallest limit over the rule's window that the given
// share of clients never exceeded, or "" if there is none.
func (r *rule) tightest(perMille int) string {
	within := 0
	for count := 1; count <= window.MaxCount && r.Clients > 0; count++ {
		if within += r.peaks[count]; within*1000 >= r.Clients*perMille {
			return slowmode.Limit{Count: count, Per: r.configured.Limit.Per}.String()
		}
	}
	return ""
}

const maxOffenders = 5

// rank keeps the client if it is among the most refused.
func (r *rule) rank(c *client) {
	if len(r.Offenders) == maxOffenders && c.refused < r.Offenders[maxOffenders-1].Refused {
		return
	}
	name := string(c.label)
	switch kind := r.keys.Parts[0].Kind; {
	case r.secretKey:
		name = "a key sent by " + name
	case len(r.keys.Parts) > 1 || kind != key.IP && kind != key.Network:
		name = r.keys.Words(c.label)
	}
	r.Offenders = append(r.Offenders, Offender{Client: name, Matched: c.matched, Refused: c.refused, Peak: c.peak})
	slices.SortFunc(r.Offenders, func(a, b Offender) int {
		return cmp.Or(b.Refused-a.Refused, b.Matched-a.Matched, strings.Compare(a.Client, b.Client), b.Peak-a.Peak)
	})
	r.Offenders = r.Offenders[:min(len(r.Offenders), maxOffenders)]
}
