package configfile

import (
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// reader turns nodes into values. It goes on after a mistake, and remembers
// where each field stands so that later findings get a line too.
type reader struct {
	name      string
	flags     Flags
	rulesOnly bool

	places   map[string]place
	unread   map[string]bool
	mistakes []Mistake
}

func newReader(name string) *reader {
	return &reader{name: name, places: map[string]place{}, unread: map[string]bool{}}
}

// setter reads the value of one field.
type setter func(field string, n *node)

// keys are the settings that one map may hold.
type keys map[string]setter

func describe(n *node) string {
	return [...]string{empty: "nothing", scalar: "a single value", list: "a list", mapping: "a map"}[n.kind]
}

func isOff(text string) bool {
	return slices.Contains([]string{"off", "false", "no", "none", "0"}, strings.ToLower(text))
}

// section reads a map of settings. An empty or "off" one reads as absent.
func (r *reader) section(field string, n *node, known keys) (present bool) {
	names := slices.Sorted(maps.Keys(known))
	if n.kind == empty || n.kind == scalar && isOff(n.text) {
		return false
	}
	if n.kind != mapping {
		r.rejectf(field, `found %s; write "key: value" lines with the keys %s`, describe(n), strings.Join(names, ", "))
		return false
	}
	child := func(key string) string { return strings.TrimPrefix(field+"."+key, ".") }
	var meant []string
	for _, p := range r.distinct(field, n) {
		if set := known[p.key]; set != nil {
			r.places[child(p.key)] = place{line: p.line}
			set(child(p.key), p.value)
			continue
		}
		r.mistakes = append(r.mistakes, Mistake{p.line, field, unknownKey(p.key, names)})
		meant = append(meant, child(closest(keyName.FindString(p.key), names)))
	}
	for _, f := range meant { // a misspelled key is not also a missing one
		if _, found := r.places[f]; !found {
			r.unread[f] = true
		}
	}
	return true
}

// distinct returns a map's pairs and reports the keys that repeat.
func (r *reader) distinct(field string, n *node) []pair {
	var pairs []pair
	first := map[string]int{}
	for _, p := range n.pairs {
		if line, seen := first[p.key]; seen {
			problem := fmt.Sprintf("%q is already set on line %d; keep one of the two", keyName.FindString(p.key), line)
			r.mistakes = append(r.mistakes, Mistake{p.line, field, problem})
			continue
		}
		first[p.key] = p.line
		pairs = append(pairs, p)
	}
	return pairs
}

var (
	reference    = regexp.MustCompile(`\$?\$\{[^{}\n]*\}`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// scalar returns a single value, trimmed, with the environment filled in.
func (r *reader) scalar(field string, n *node) (text string, ok bool) {
	if n.kind == empty {
		r.rejectf(field, "has no value; give it one, or remove the line")
		return "", false
	} else if n.kind != scalar {
		r.rejectf(field, "found %s; write a single value, in quotes if it starts with [ or {", describe(n))
		return "", false
	}
	env := map[string]string{}
	ok = true
	text = reference.ReplaceAllStringFunc(n.text, func(ref string) string {
		if strings.HasPrefix(ref, "$$") {
			return ref[1:]
		}
		name := ref[2 : len(ref)-1]
		value, set := os.LookupEnv(name)
		switch {
		case !variableName.MatchString(name):
			r.failf(field, "${…} takes only the name of an environment variable; write ${NAME}, or $${ for the text ${")
		case !set:
			r.failf(field, "the environment variable %s is not set; set it, or write the value here", name)
		default:
			env[name] = value
			return value
		}
		ok = false
		return ""
	})
	r.places[field] = place{line: r.locate(field).line, env: env}
	r.unread[field] = !ok
	if text = strings.TrimSpace(text); ok && text == "" && len(env) > 0 {
		r.rejectf(field, "%s is empty in the environment; give it a value", strings.Join(slices.Sorted(maps.Keys(env)), ", "))
		return "", false
	}
	return text, ok
}

// value makes a setter that parses a single value into target.
func value[T any](r *reader, target *T, parse func(string) (T, error)) setter {
	return func(field string, n *node) {
		text, ok := r.scalar(field, n)
		if !ok {
			return
		}
		parsed, err := parse(text)
		if err != nil {
			r.rejectf(field, "%v", err)
			return
		}
		*target = parsed
	}
}

func (r *reader) text(target *string) setter {
	return value(r, target, func(text string) (string, error) { return text, nil })
}

// each calls set for every item of a list. Any other value is a list of one.
func (r *reader) each(field string, n *node, set setter) {
	items := n.items
	if n.kind == scalar || n.kind == mapping {
		items = []*node{n}
	}
	for i, item := range items {
		name := fmt.Sprintf("%s[%d]", field, i)
		r.places[name] = place{line: item.line}
		set(name, item)
	}
}

// texts reads one value or a list of them.
func (r *reader) texts(target *[]string) setter {
	return func(field string, n *node) {
		*target = []string{}
		r.each(field, n, func(field string, item *node) {
			text, _ := r.scalar(field, item)
			*target = append(*target, text)
		})
	}
}

// words is texts for values that hold no comma: "a, b" is a list too, so that
// one environment variable can hold it, and "none" is an empty one.
func (r *reader) words(target *[]string) setter {
	return func(field string, n *node) {
		r.texts(target)(field, n)
		if n.kind != scalar {
			return
		}
		text := (*target)[0]
		*target = []string{}
		if isOff(text) {
			return
		}
		for i, word := range strings.Split(text, ",") {
			r.places[fmt.Sprintf("%s[%d]", field, i)] = r.places[field+"[0]"]
			*target = append(*target, strings.TrimSpace(word))
		}
	}
}

// parseCount reads a number that the guard would take for "the default" if it were 0.
func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(text, "/"))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number above 0; write one, or remove the line for the default", text)
	}
	return n, nil
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// The library would read the decimal comma of "1,5MB" as 15 MB.
	if err != nil || size == 0 || size > math.MaxInt64/4 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size; write a number and a unit, such as 512KiB, 64MiB or 1.5GB", text)
	}
	return int64(size), nil
}
