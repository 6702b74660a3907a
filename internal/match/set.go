// Package match decides which rules apply to a request, and reads the fields
// that their keys need.
//
// A guard that reads a request differently from the app has a hole, so a rule
// matches if any plausible reading of the request does: every spelling of the
// path, every occurrence of a field, every way to override the method.
package match

import (
	"bytes"
	"strings"
)

const (
	overrideField = "_method"
	indexScript   = "index.php"
)

var overrideHeaders = []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}

// A Rule is what matching needs to know of a rule.
type Rule struct {
	Patterns  []Pattern // any may match
	QueryOnly bool      // the patterns' fields, and _method, count only in the URL
	Fields    []string  // the names that the rule's key reads
}

// A Set is a list of rules, indexed so that a request meets only those with
// its path and its field values. It is immutable and safe for concurrent use.
type Set struct {
	rules       []compiledRule
	root        node
	places      []*place
	fields      table[*field] // by FieldName
	headers     table[*field] // by headerName
	keyFields   table[*field] // by the name in Rule.Fields
	override    *field        // _method, and the override headers
	anyOverride fact
	facts       int
	routes      int
}

type compiledRule struct {
	routes []*route // one for each pattern
	fields []*field // that its key reads
}

// A fact numbers something that a request may show, such as action=save.
type fact int

const noFact fact = -1

// A field is a name that some pattern or key asks about.
type field struct {
	name     string // as first written
	slot     int    // where a Request keeps its values; -1 if no key reads it
	literals table[fact]
	globs    []globFact
}

type globFact struct {
	value glob
	fact  fact
}

// A route is a pattern, compiled.
type route struct {
	Pattern
	number    int // in the order of the set
	rule      int
	queryOnly bool
	keyFields bool
	overrides []fact // one for each method
	facts     []fact // one for each term
}

// NewSet compiles rules. A Match names a rule by its index in this list.
func NewSet(rules []Rule) *Set {
	s := &Set{rules: make([]compiledRule, len(rules))}
	s.override = addField(&s.fields, overrideField, FieldName)
	s.anyOverride = s.addFact(s.override, parseGlob("*", true))
	for _, name := range overrideHeaders {
		s.headers.put(headerName(name), s.override)
	}
	slots := 0
	for i, rule := range rules {
		compiled := &s.rules[i]
		for _, name := range rule.Fields {
			f := addField(&s.fields, name, FieldName)
			if f.slot < 0 {
				f.slot = slots
				slots++
			}
			s.keyFields.put(name, f)
			compiled.fields = append(compiled.fields, f)
		}
		for _, pattern := range rule.Patterns {
			r := &route{Pattern: pattern, rule: i, queryOnly: rule.QueryOnly, keyFields: len(rule.Fields) > 0}
			s.addRoute(r)
			compiled.routes = append(compiled.routes, r)
		}
	}
	return s
}

func addField(fields *table[*field], name string, canonical func(string) string) *field {
	f, ok := fields.get(canonical(name))
	if !ok {
		f = &field{name: name, slot: -1}
		fields.put(canonical(name), f)
	}
	return f
}

func (s *Set) addFact(f *field, value glob) fact {
	next := fact(s.facts)
	if value.isLiteral() {
		if known, ok := f.literals.get(string(value[0])); ok {
			return known
		}
		f.literals.put(string(value[0]), next)
	} else {
		for _, known := range f.globs {
			if known.value.equal(value) {
				return known.fact
			}
		}
		f.globs = append(f.globs, globFact{value, next})
	}
	s.facts++
	return next
}

func (s *Set) addRoute(r *route) {
	r.number = s.routes
	s.routes++
	for _, method := range r.methods {
		r.overrides = append(r.overrides, s.addFact(s.override, glob{[]byte(strings.ToLower(method))}))
	}
	anchor := noFact
	for i, t := range r.terms {
		fields, canonical := &s.fields, FieldName
		if t.header {
			fields, canonical = &s.headers, headerName
		}
		f := addField(fields, t.name, canonical)
		r.facts = append(r.facts, s.addFact(f, t.value))
		if !t.header && f != s.override && t.value.isLiteral() {
			anchor = r.facts[i]
		}
	}
	for _, path := range r.paths() {
		p := s.root.place(path)
		if len(p.routes) == 0 {
			s.places = append(s.places, p)
		}
		p.add(r, anchor)
	}
}

// paths lists what the pattern's path covers: a PHP script also runs with more
// segments after its name, and index.php runs for its directory.
func (p Pattern) paths() []pathGlob {
	if len(p.path) == 0 || p.path.endsOpen() {
		return []pathGlob{p.path}
	}
	directory, last := p.path[:len(p.path)-1], p.path[len(p.path)-1]
	switch {
	case last.equal(glob{[]byte(indexScript)}):
		return []pathGlob{p.path.thenAnything(), directory}
	case bytes.HasSuffix(last[len(last)-1], []byte(".php")):
		return []pathGlob{p.path.thenAnything()}
	}
	return []pathGlob{p.path}
}
