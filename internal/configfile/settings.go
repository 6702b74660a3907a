package configfile

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/identity"
	"github.com/slowmode/slowmode/internal/storeurl"
	"github.com/slowmode/slowmode/internal/window"
)

// readFile says which keys a file may hold, and where each value goes.
func (r *reader) readFile(root *node, f *File) {
	guard, dir := &f.Guard, folder(f.Dir)
	known := keys{
		"listen":           value(r, &f.Listen, dir.parseListen),
		"upstream":         value(r, &f.Upstream, dir.parseUpstream),
		"admin":            value(r, &f.Admin, dir.parseListen),
		"store":            value(r, &f.Store, parseStore),
		"forward_auth":     value(r, &f.ForwardAuth, parseDialect),
		"tls":              func(field string, n *node) { r.readTLS(field, n, f) },
		"user":             func(field string, n *node) { r.readUser(field, n, f) },
		"trusted_proxies":  withColons(r.words(&guard.TrustedProxies)),
		"client_ip_header": r.text(&guard.ClientIPHeader),
		"exempt":           withColons(r.words(&guard.Exempt)),
		"cors_origins":     r.words(&guard.CORSOrigins),
		"ipv6_prefix":      value(r, &guard.IPv6Prefix, parseCount),
		"max_body":         value(r, &guard.MaxBody, parseSize),
		"max_memory":       value(r, &guard.MaxMemory, parseSize),
		"namespace":        r.text(&guard.Namespace),
		"on_store_error":   r.text(&guard.OnStoreError),
		"ban":              func(field string, n *node) { r.readBan(field, n, &guard.Ban) },
		"rules":            func(field string, n *node) { r.readRules(field, n, &guard.Rules) },
	}
	r.applyFlags(known, f)
	if root.kind == scalar || root.kind == list {
		r.unread["upstream"] = true
	}
	r.section("", root, known)
	guard.ForwardAuth = f.ForwardAuth != ""
}

// applyFlags sets what the flags say, and makes known pass over the file's own value.
func (r *reader) applyFlags(known keys, f *File) {
	const here folder = "."
	for _, flag := range []struct {
		name, text string
		target     *string
		parse      func(string) (string, error)
	}{
		{"listen", r.flags.Listen, &f.Listen, here.parseListen},
		{"upstream", r.flags.Upstream, &f.Upstream, here.parseUpstream},
		{"admin", r.flags.Admin, &f.Admin, here.parseListen},
		{"store", r.flags.Store, &f.Store, here.parseStoreFlag},
	} {
		if flag.text == "" {
			continue
		}
		known[flag.name] = func(field string, _ *node) { r.places[field] = place{flag: "--" + field} }
		known[flag.name](flag.name, nil)
		if parsed, err := flag.parse(flag.text); err != nil {
			r.rejectf(flag.name, "%v", err)
		} else {
			*flag.target = parsed
		}
	}
}

func (r *reader) readRules(field string, n *node, rules *[]slowmode.Rule) {
	if len(n.pairs) > 0 && !slices.ContainsFunc(n.pairs, func(p pair) bool { return p.value.kind != mapping }) {
		r.rejectf(field, `found a map of rules; write a list, whose first rule starts with "- name: %s"`, keyName.FindString(n.pairs[0].key))
		return
	}
	r.each(field, n, func(field string, n *node) { *rules = append(*rules, r.readRule(field, n)) })
}

func (r *reader) readRule(field string, n *node) (rule slowmode.Rule) {
	present := r.section(field, n, keys{
		"name":     r.text(&rule.Name),
		"match":    withMethodLists(r.texts(&rule.Match)),
		"limit":    value(r, &rule.Limit, parseLimit),
		"by":       withColons(r.words(&rule.By)),
		"refund":   r.words(&rule.Refund),
		"mode":     value(r, &rule.Mode, parseMode),
		"message":  func(field string, n *node) { r.readMessage(field, n, &rule) },
		"fields":   value(r, &rule.QueryOnly, parseFields),
		"min_text": value(r, &rule.MinText, parseCount),
	})
	if !present {
		r.rejectf(field, "the rule is empty; give it a name and a limit, or remove it")
	}
	r.require(field+".limit", `add one such as "limit: 5 per 10m", or "limit: off"`)
	if rule.Match != nil && len(rule.Match) == 0 {
		r.rejectf(field+".match", `has no pattern; write one such as "POST /comments", or remove the line if the rule serves only the check API`)
	}
	return rule
}

func (r *reader) readMessage(field string, n *node, rule *slowmode.Rule) {
	if n.kind != mapping {
		r.text(&rule.Message)(field, n)
		return
	}
	for _, p := range r.distinct(field, n) {
		entry := field + "." + p.key
		r.places[entry] = place{line: p.line}
		text, _ := r.scalar(entry, p.value)
		rule.Messages = append(rule.Messages, slowmode.Message{Language: p.key, Text: text})
	}
}

func (r *reader) readBan(field string, n *node, ban *slowmode.Ban) {
	if r.section(field, n, keys{
		"after": value(r, &ban.After, parseLimit),
		"for":   value(r, &ban.For, window.ParseDuration),
	}) {
		r.require(field+".after", `say how many refusals earn a ban, such as "after: 20 per 1m"`)
	}
}

func (r *reader) readTLS(field string, n *node, f *File) {
	if r.section(field, n, keys{
		"cert": value(r, &f.TLS.Cert, folder(f.Dir).resolve),
		"key":  value(r, &f.TLS.Key, folder(f.Dir).resolve),
	}) {
		r.require(field+".cert", "name the PEM file that holds the certificate chain")
		r.require(field+".key", "name the PEM file that holds the private key")
	}
}

func (r *reader) readUser(field string, n *node, f *File) {
	var jwt identity.JWT
	var ask identity.Ask
	r.section(field, n, keys{
		"header": r.text(&f.Guard.UserHeader),
		"jwt": func(field string, n *node) {
			f.JWT = &jwt
			r.section(field, n, keys{
				"secret":    r.text(&jwt.Secret),
				"jwks_url":  r.text(&jwt.JWKSURL),
				"claim":     r.text(&jwt.Claim),
				"cookie":    r.text(&jwt.Cookie),
				"algorithm": r.text(&jwt.Algorithm),
			})
		},
		"ask": func(field string, n *node) {
			f.Ask = &ask
			r.section(field, n, keys{
				"path":    r.text(&ask.Path),
				"field":   r.text(&ask.Field),
				"cookies": r.words(&ask.Cookies),
			})
		},
	})
	hasHeader, verifies := f.Guard.UserHeader != "", f.JWT != nil || f.Ask != nil
	if hasHeader && verifies || f.JWT != nil && f.Ask != nil {
		r.failf(field, "names more than one source of identity; keep one of header, jwt and ask")
	}
	// A section that was meant to name the user spares the rules "by: user" a mistake each.
	if !hasHeader && (verifies || n.kind != empty && len(r.mistakes) > 0) {
		f.Guard.User = func(*http.Request) (string, error) { return "", nil }
	}
}

func (r *reader) require(field, remedy string) {
	if _, present := r.places[field]; !present {
		r.rejectf(field, "is missing; %s", remedy)
	}
}

func parseMode(text string) (slowmode.Mode, error) { return slowmode.Mode(strings.ToLower(text)), nil }

func parseLimit(text string) (slowmode.Limit, error) {
	if isOff(text) && text != "0" { // which could as well mean that nobody may write
		return slowmode.Limit{}, nil
	}
	return slowmode.ParseLimit(text)
}

func parseFields(text string) (queryOnly bool, err error) {
	if !strings.EqualFold(text, "query") {
		return false, fmt.Errorf(`%q is not known; write "query", or remove the line to read the body too`, text)
	}
	return true, nil
}

func parseDialect(text string) (string, error) {
	if isOff(text) {
		return "", nil
	}
	if dialect := strings.ToLower(text); slices.Contains([]string{Caddy, Nginx, Traefik}, dialect) {
		return dialect, nil
	}
	return "", fmt.Errorf("%q is not a known front server; write caddy, nginx or traefik", text)
}

func parseStore(text string) (string, error) {
	err := storeurl.Check(text)
	if scheme := keyName.FindString(text); err != nil && storeurl.Kind(text) == "" {
		if scheme != text {
			scheme += "…" // the rest may hold a password
		}
		return "", fmt.Errorf("%q: %w", scheme, err)
	}
	if storeurl.Kind(text) == "memory" {
		text = "memory"
	}
	return text, err
}

// folder is what relative paths start from.
type folder string

func (dir folder) resolve(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty; name a file")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(string(dir), path)
	}
	return filepath.Abs(path)
}

// parseStoreFlag pins a database's path, which would else be taken from the file's folder.
func (dir folder) parseStoreFlag(text string) (string, error) {
	text, err := parseStore(text)
	if path := storeurl.Path(text, ""); path != "" && err == nil {
		path, err = dir.resolve(path)
		return "sqlite:" + path, err
	}
	return text, err
}
