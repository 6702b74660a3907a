package slowmode

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/slowmode/slowmode/internal/refusal"
)

// serveOwn answers a request for /.slowmode/name.
func (g *Guard) serveOwn(p *plan, w http.ResponseWriter, r *http.Request, name string) {
	switch {
	case name != "slowmode.js" && name != "wait":
		p.problem(w, r, http.StatusNotFound, "NOT_FOUND", "There is no such page.")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		p.problem(w, r, http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED", "This page takes only GET.")
	case name == "wait":
		g.serveWait(p, w, r)
	default:
		refusal.ServeScript(w, r)
	}
}

// serveWait tells the caller how long the request that it describes would have
// to wait. It charges nothing.
func (g *Guard) serveWait(p *plan, w http.ResponseWriter, r *http.Request) {
	planned, hasForm := plannedRequest(r)
	if planned == nil {
		p.problem(w, r, http.StatusBadRequest, "BAD_REQUEST", "The parameter url must be a path, and the query at most 8 KiB.")
		return
	}
	v := newVisit(p, planned)
	defer v.release()
	if hasForm {
		_ = v.request.ReadBody(nil, g.spool, p.MaxBody) // if it fails, the URL alone counts
	}
	p.prepareAnswer(w, r)
	if d := g.foresee(v); d.Allowed {
		refusal.WriteClear(w, v.request.WantedFields())
	} else {
		d.answer().WriteWait(w, r, d.RetryAfter)
	}
}

// foresee decides as far as it can without telling of other people. What it
// cannot find out, the request itself will.
func (g *Guard) foresee(v *visit) Decision {
	if !v.guarded() || v.identify() {
		return uncounted(nil)
	}
	if wait := g.board.Blocked(v.client.Addr); wait > 0 {
		return blocked(wait)
	}
	// A Key function may read what the caller makes up, as a field does.
	_, err := v.fill(func(r *rule, s *setting) bool { return s.observe || r.private || r.Key != nil })
	if err != nil || len(v.claims) == 0 || g.ledger.Peek(v.claims) != nil {
		return uncounted(nil)
	}
	return v.decision()
}

// plannedRequest returns the request that the parameters method, url and form
// describe, as the caller of r would send it; or nil if they make no sense.
func plannedRequest(r *http.Request) (planned *http.Request, hasForm bool) {
	const maxQuery = 8 << 10
	if len(r.URL.RawQuery) > maxQuery {
		return nil, false
	}
	query := r.URL.Query()
	target, err := url.ParseRequestURI(cmp.Or(query.Get("url"), "/"))
	if err != nil {
		return nil, false
	}
	planned = r.Clone(r.Context())
	planned.Method = strings.ToUpper(cmp.Or(query.Get("method"), http.MethodPost))
	planned.URL, planned.RequestURI = target, target.RequestURI()
	planned.Form, planned.PostForm = nil, nil
	planned.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	planned.Body, planned.ContentLength = io.NopCloser(strings.NewReader(query.Get("form"))), -1
	return planned, query.Has("form")
}
