// Package replay tells what a set of rules would have done to logged traffic.
//
// It works in three steps, with a sorter between each two: lines are matched
// as they are read; the matched requests are judged in time order; and the
// verdicts are summed up client by client.
package replay

import (
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/accesslog"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/match"
)

const runBytes = 32 << 20

// Replay reads logs and then reports on them, once. It touches no store.
type Replay struct {
	// Progress, if set, is called now and then with the name of the present
	// step, and how many of its items are done. total is 0 while reading.
	Progress func(step string, done, total int)

	config   slowmode.Config
	rules    []*rule
	matcher  *match.Set
	resolver *key.Resolver
	exempt   key.Ranges

	ledger *ledger.Ledger
	now    int64

	report             Report
	first, last        int64 // the times of the logs
	shared             int   // matched requests whose address is probably a proxy's
	hostless           bool  // some line names no host
	requests, verdicts sorter

	// Reused from line to line.
	request match.Request
	keys    key.List
	record  []byte
}

// New returns a replay of c's rules. The caller must close it.
func New(c slowmode.Config) (*Replay, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	p := &Replay{config: c, now: 1, requests: sorter{runBytes: runBytes}, verdicts: sorter{runBytes: runBytes}}
	p.ledger = ledger.New(ledger.Options{MaxMemory: c.MaxMemory, Clock: func() int64 { return p.now }})

	// Validate has found whatever the parsers below could object to.
	trusted, unix, _ := key.ParseProxies(c.TrustedProxies)
	p.resolver = key.NewResolver(trusted, unix, c.ClientIPHeader)
	exempt := make([]netip.Prefix, len(c.Exempt))
	for i, text := range c.Exempt {
		exempt[i], _ = key.ParseRange(text)
	}
	p.exempt = key.NewRanges(exempt)

	matchers := make([]match.Rule, len(c.Rules))
	for i, configured := range c.Rules {
		r := newRule(configured, c.IPv6Prefix, p.ledger)
		p.rules, matchers[i] = append(p.rules, r), r.matcher
	}
	p.matcher = match.NewSet(matchers)
	return p, nil
}

// Close removes the temporary files.
func (p *Replay) Close() {
	p.requests.close()
	p.verdicts.close()
}

// Read adds one log. It is an error if the log has lines and none is readable.
func (p *Replay) Read(name string, log io.Reader) error {
	var firstBad *BadLine
	before := p.report.Requests
	err := accesslog.Read(log, func(line accesslog.Line) error {
		p.progress("reading", p.report.Requests+p.report.Skipped, 0)
		if line.Err == nil {
			return p.add(line.Entry)
		}
		if p.report.Skipped++; firstBad == nil {
			firstBad = newBadLine(name, line)
		}
		return nil
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", visible(name), err)
	case firstBad != nil && p.report.Requests == before:
		return fmt.Errorf("%s has no readable line; replay takes nginx's and Apache's common and combined logs and Caddy's JSON, plain or gzipped\n%s", visible(name), firstBad)
	case p.report.Requests == before:
		p.report.Notes = append(p.report.Notes, name+" is empty.")
	}
	if p.report.FirstSkipped == nil {
		p.report.FirstSkipped = firstBad
	}
	return nil
}

// add matches one request, and queues its claims for judging.
func (p *Replay) add(e *accesslog.Entry) error {
	if p.report.Requests++; p.report.Requests == 1 {
		p.first = e.Time
	}
	p.first, p.last = min(p.first, e.Time), max(p.last, e.Time)
	p.hostless = p.hostless || e.Request.Host == ""
	p.request.Reset(p.matcher, &e.Request)
	defer p.request.Close()
	matches := p.request.Matches()
	if len(matches) == 0 {
		return nil
	}
	client := p.resolver.Resolve(&e.Request)
	if p.exempt.Contains(client.Addr) {
		p.report.Exempt++
		return nil
	}
	source := key.Source{Request: &e.Request, Addr: client.Addr, Form: &p.request}
	if !client.Addr.IsValid() && e.Request.RemoteAddr != "unix:" {
		source.Name = e.Request.RemoteAddr
	}
	p.record = p.record[:0]
	for _, m := range matches {
		if m.Sure {
			p.claim(m.Rule, &source, e.Status)
		}
	}
	if len(p.record) == 0 {
		return nil
	}
	if client.Shared && (client.Trusted || len(e.Request.Header[p.resolver.Header()]) > 0) {
		p.shared++
	}
	return p.requests.add(uint64(e.Time), p.record)
}

// statusClientGone is what nginx logs for a hang-up, which no rule refunds.
const statusClientGone = 499

var byAddress key.Builder

// claim adds the request's claims under one rule to p.record.
func (p *Replay) claim(number int, source *key.Source, status int) {
	r := p.rules[number]
	if r.Matched++; r.off {
		return
	}
	if !r.keyIsLogged(source) || r.keys.FromRequest(&p.keys, source) != nil {
		r.Unjudged++
		return
	}
	for i := range p.keys.Len() {
		c := claim{rule: number, id: r.book.ID(p.keys.At(i)), label: p.keys.At(i)}
		if r.refunds.Has(status) && status != statusClientGone {
			c.flags = refunded
		}
		if r.secretKey {
			_ = byAddress.FromRequest(&r.sender, source) // one address is never too many
			c.label = r.sender.At(0)
		}
		p.record = c.append(p.record)
	}
}

// Report judges what was read.
func (p *Replay) Report() (*Report, error) {
	if p.report.Requests == 0 {
		return nil, errors.New("no readable line: the log is empty")
	}
	p.startCharts()
	if err := p.judge(); err != nil {
		return nil, err
	}
	if err := p.sumUp(); err != nil {
		return nil, err
	}
	p.report.Rules = []RuleReport{}
	for _, r := range p.rules {
		r.finish(p.hostless)
		p.report.Rules = append(p.report.Rules, r.RuleReport)
	}
	p.addNotes()
	return &p.report, nil
}

func (p *Replay) addNotes() {
	note := func(format string, args ...any) {
		p.report.Notes = append(p.report.Notes, fmt.Sprintf(format, args...))
	}
	if p.shared > 0 {
		note("%s came through a proxy and count under its address; list it in trusted_proxies, and log %s.",
			plural(p.shared, "matched request"), p.resolver.Header())
	}
	if n := p.ledger.Health().Evictions; n > 0 {
		note("The hits of %s were dropped to stay in max_memory, so refusals may be missing; raise it.", plural(int(n), "key"))
	}
	if !p.config.Ban.After.Off() {
		note("Bans are not replayed; they would refuse more.")
	}
}

func (p *Replay) progress(step string, done, total int) {
	const every = 1 << 16
	if done%every == every-1 && p.Progress != nil {
		p.Progress(step, done, total)
	}
}
