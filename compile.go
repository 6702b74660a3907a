package slowmode

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/match"
	"github.com/slowmode/slowmode/internal/refusal"
	"github.com/slowmode/slowmode/internal/status"
)

const (
	defaultMaxBody = 64 << 20
	minMaxMemory   = 1 << 20
	maxNameLength  = 64
)

// compile checks c and turns it into a plan. It is the only validator.
func compile(c Config) (*plan, error) {
	var m Mistakes
	p := &plan{Config: c, byName: map[string]*rule{}}
	p.compileClients(&m)
	p.compileOptions(&m)
	matchers := make([]match.Rule, len(c.Rules))
	for i, configured := range c.Rules {
		r := &rule{Rule: configured}
		at := fmt.Sprintf("rules[%d].", i)
		p.checkName(r, at, &m)
		r.Mode = m.mode(at+"mode", r.Mode)
		m.limit(at+"limit", r.Limit)
		matchers[i] = match.Rule{Patterns: p.compilePatterns(r, at, &m), QueryOnly: r.QueryOnly, Fields: p.compileKey(r, at, &m)}
		p.compileAnswer(r, at, &m)
		p.rules, p.byName[r.Name] = append(p.rules, r), r
	}
	if len(m) > 0 {
		return nil, m
	}
	p.matcher = match.NewSet(matchers)
	return p, nil
}

func (p *plan) compileClients(m *Mistakes) {
	trusted, unix, errs := key.ParseProxies(p.TrustedProxies)
	m.addAll("trusted_proxies", errs)
	p.ClientIPHeader = m.header("client_ip_header", cmp.Or(p.ClientIPHeader, "X-Forwarded-For"))
	p.resolver = key.NewResolver(trusted, unix, p.ClientIPHeader)

	exempt := make([]netip.Prefix, len(p.Exempt))
	for i, text := range p.Exempt {
		var err error
		if exempt[i], err = key.ParseRange(text); err != nil {
			m.add(fmt.Sprintf("exempt[%d]", i), "%v", err)
		}
	}
	if len(*m) == 0 {
		p.exempt = key.NewRanges(exempt)
	}
	if p.IPv6Prefix < 0 || p.IPv6Prefix > 128 {
		m.add("ipv6_prefix", "%d is not a prefix length; use 1 to 128, usually 64 or 56", p.IPv6Prefix)
	}
	if p.UserHeader != "" {
		m.header("user.header", p.UserHeader)
		if p.User != nil {
			m.add("user.header", "%q is a second source of the user; keep only one", p.UserHeader)
		} else if len(p.TrustedProxies) == 0 {
			m.add("user.header", "%q is believed only from trusted proxies, and there are none; list the one that sets it in trusted_proxies", p.UserHeader)
		}
	}
}

func (p *plan) compileOptions(m *Mistakes) {
	p.policy = cmp.Or(ledger.Policy(strings.ToLower(p.OnStoreError)), ledger.Local)
	if !slices.Contains([]ledger.Policy{ledger.Local, ledger.Allow, ledger.Refuse}, p.policy) {
		m.add("on_store_error", "%q is not a policy; use local, allow or refuse", p.OnStoreError)
	}
	for i, text := range p.CORSOrigins {
		origin, err := refusal.ParseOrigin(text)
		if err != nil {
			m.add(fmt.Sprintf("cors_origins[%d]", i), "%v", err)
		}
		p.origins = append(p.origins, origin)
	}
	if p.MaxBody = cmp.Or(p.MaxBody, defaultMaxBody); p.MaxBody < 0 {
		m.add("max_body", "%d bytes is less than nothing; use a size such as 64MiB", p.MaxBody)
	}
	if p.MaxMemory = cmp.Or(p.MaxMemory, ledger.DefaultMaxMemory); p.MaxMemory < minMaxMemory {
		m.add("max_memory", "%d bytes is too little; use at least 1MiB", p.MaxMemory)
	}
	m.limit("ban.after", p.Ban.After)
	if !p.Ban.After.Off() && p.Ban.For <= 0 {
		m.add("ban.for", "a ban needs a length; use a time such as 10m")
	}
}

func (p *plan) checkName(r *rule, at string, m *Mistakes) {
	odd := func(c rune) bool { return c == '/' || c == utf8.RuneError || !unicode.IsGraphic(c) }
	switch name := r.Name; {
	case strings.Trim(name, ". ") == "":
		m.add(at+"name", `the rule needs a name, such as "post"`)
	case strings.ContainsFunc(name, odd) || utf8.RuneCountInString(name) > maxNameLength:
		m.add(at+"name", "%q cannot name a rule; use up to %d visible characters, without a slash", name, maxNameLength)
	case p.byName[name] != nil:
		m.add(at+"name", "%q already names an earlier rule; give each rule its own name", name)
	}
}

func (p *plan) compilePatterns(r *rule, at string, m *Mistakes) []match.Pattern {
	patterns := make([]match.Pattern, len(r.Match))
	for i, text := range r.Match {
		field := fmt.Sprintf("%smatch[%d]", at, i)
		var err error
		if patterns[i], err = match.ParsePattern(text); err != nil {
			m.add(field, "%.200q: %v", text, err)
		} else if p.ForwardAuth && patterns[i].HasFields() && !r.QueryOnly {
			m.add(field, `the fields of %q may come in the body, which forward_auth never sees; add "fields: query" if the app reads them from the URL only, or else %s`, text, useProxy)
		}
	}
	return patterns
}

const useProxy = "send this route through slowmode as a proxy (upstream)"

// compileKey returns the names of the fields that the rule's key reads.
func (p *plan) compileKey(r *rule, at string, m *Mistakes) (fields []string) {
	r.keys = key.Builder{MinText: r.MinText, IPv6Prefix: p.IPv6Prefix}
	if r.MinText < 0 {
		m.add(at+"min_text", "%d is not a length; use a number of characters, such as 20", r.MinText)
	}
	if r.Key != nil {
		if len(r.By) > 0 {
			m.add(at+"by", "%q stands beside a Key function; keep only one", r.By)
		}
		r.keys.Parts = []key.Part{{Kind: key.User}} // taken as it is, and the address if empty
		return nil
	}
	if len(r.By) == 0 {
		r.By = []string{"ip"}
	}
	for i, text := range r.By {
		field := fmt.Sprintf("%sby[%d]", at, i)
		part, err := key.ParsePart(text)
		if err != nil {
			m.add(field, "%v", err)
			continue
		}
		r.keys.Parts = append(r.keys.Parts, part)
		switch part.Kind {
		case key.IP, key.Network:
			r.byAddress = len(r.By) == 1
		case key.User:
			r.byUser = true
			if len(r.Match) > 0 && p.User == nil && p.UserHeader == "" {
				m.add(field, `%q needs a way to know the user; add "user:" with header, jwt or ask (in Go: Config.User)`, text)
			}
		case key.Field, key.Text:
			r.private, r.byText = true, r.byText || part.Kind == key.Text
			fields = append(fields, part.Name)
			if p.ForwardAuth && len(r.Match) > 0 {
				m.add(field, "%q needs the body, which forward_auth never sees; count by something else, or %s", text, useProxy)
			}
		}
	}
	return fields
}

// placeholder finds what was probably meant to be {seconds}.
var placeholder = regexp.MustCompile(`(?i)\{\s*(remaining_?)?(sec(ond)?s?|wait)\s*\}`)

func (p *plan) compileAnswer(r *rule, at string, m *Mistakes) {
	var errs map[int]error
	r.refunds, errs = status.Refunds(r.Refund, r.byText)
	m.addAll(at+"refund", errs)
	if p.ForwardAuth && len(r.Match) > 0 && len(r.Refund) > 0 {
		m.add(at+"refund", "%s needs the app's answer, which forward_auth never sees; remove it, or %s", strings.Join(r.Refund, ", "), useProxy)
	}

	texts := slices.Clone(r.Messages)
	for _, text := range texts {
		if err := refusal.CheckLanguage(text.Language); err != nil {
			m.add(at+"message."+text.Language, "%v", err)
			return
		}
	}
	if r.Message != "" {
		texts = append(texts, Message{Text: r.Message})
	}
	for _, text := range texts {
		if typo := placeholder.FindString(strings.ReplaceAll(text.Text, "{seconds}", "")); typo != "" {
			m.add(strings.TrimSuffix(at+"message."+text.Language, "."), "%q would be shown as it is; the wait is written {seconds}", typo)
		}
	}
	r.code = refusal.RateLimited
	if r.byText {
		r.code = refusal.Duplicate
	}
	r.answer = refusal.New(r.code, r.Name, texts)
}

func (m *Mistakes) add(field, format string, args ...any) {
	*m = append(*m, Mistake{Field: field, Problem: fmt.Sprintf(format, args...)})
}

func (m *Mistakes) addAll(list string, errs map[int]error) {
	for _, i := range slices.Sorted(maps.Keys(errs)) {
		m.add(fmt.Sprintf("%s[%d]", list, i), "%v", errs[i])
	}
}

func (m *Mistakes) limit(field string, l Limit) {
	if problem := l.problem(); problem != "" && !l.Off() {
		m.add(field, "the limit %q %s", l, problem)
	}
}

// mode returns the usual spelling of a mode.
func (m *Mistakes) mode(field string, given Mode) Mode {
	mode := cmp.Or(Mode(strings.ToLower(string(given))), Enforce)
	if mode != Enforce && mode != Observe {
		m.add(field, "%q is not a mode; use enforce or observe", given)
	}
	return mode
}

func (m *Mistakes) header(field, name string) string {
	if !httpguts.ValidHeaderFieldName(name) {
		m.add(field, "%q is not the name of a header; use letters, digits and hyphens, without a colon", name)
	}
	return name
}

// mistake returns an error for one wrong value.
func mistake(field, format string, args ...any) error {
	var m Mistakes
	m.add(field, format, args...)
	return m
}
