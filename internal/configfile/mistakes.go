package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slowmode/slowmode"
)

// Mistake is one thing to mend in a file or a flag.
type Mistake struct {
	// Line is 0 when no line is to blame.
	Line int
	// Field is a path such as "rules[2].limit", a flag such as "--listen", or empty.
	Field string
	// Problem names the value and the remedy.
	Problem string
}

// Error lists all of a file's mistakes, in the order of their lines.
type Error struct {
	File     string
	Mistakes []Mistake
}

// Lines gives each mistake as "file:line: field: problem".
func (e *Error) Lines() []string {
	lines := make([]string, len(e.Mistakes))
	for i, m := range e.Mistakes {
		place := e.File
		if m.Line > 0 {
			place += ":" + strconv.Itoa(m.Line)
		}
		if strings.HasPrefix(m.Field, "--") {
			place = ""
		}
		parts := slices.DeleteFunc([]string{place, m.Field, m.Problem}, func(s string) bool { return s == "" })
		lines[i] = strings.Join(parts, ": ")
	}
	return lines
}

func (e *Error) Error() string { return strings.Join(e.Lines(), "\n") }

// place is where a field's value came from.
type place struct {
	line int
	flag string
	env  map[string]string // the variables that it read
}

// parent returns "rules[2]" for "rules[2].match", and "" for "rules".
func parent(field string) string {
	return field[:max(0, strings.LastIndexAny(field, ".["))]
}

// locate finds the field, or else the nearest one around it that the file has.
func (r *reader) locate(field string) place {
	for ; field != ""; field = parent(field) {
		if p, ok := r.places[field]; ok {
			return p
		}
	}
	return place{}
}

// failf records a mistake, unless it follows from one that is already known.
func (r *reader) failf(field, format string, args ...any) {
	for f := field; f != ""; f = parent(f) {
		if r.unread[f] {
			return
		}
	}
	p := r.locate(field)
	problem := hideSecrets(fmt.Sprintf(format, args...), p.env)
	r.mistakes = append(r.mistakes, Mistake{Line: p.line, Field: cmp.Or(p.flag, field), Problem: problem})
}

// rejectf records that a field's value cannot be used. What validators go on
// to say of the gap is left out.
func (r *reader) rejectf(field, format string, args ...any) {
	r.failf(field, format, args...)
	r.unread[field] = true
}

// adopt records a validator's findings.
func (r *reader) adopt(err error) {
	var mistakes slowmode.Mistakes
	if errors.As(err, &mistakes) {
		for _, m := range mistakes {
			r.failf(m.Field, "%s", m.Problem)
		}
	}
}

func (r *reader) err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(r.mistakes, func(a, b Mistake) int { return a.Line - b.Line })
	return &Error{File: r.name, Mistakes: r.mistakes}
}

var (
	quoted      = regexp.MustCompile(`"(?:[^"\\]|\\.)+"`)
	credentials = regexp.MustCompile(`(://|")[^\s"/:]*:[^\s"/][^"]*@|(://)[^\s"]*@`)
	parameter   = regexp.MustCompile(`(?i)(password|secret|token)=[^&\s"]+`)
)

// hideSecrets takes out of a message the passwords of URLs, and the values
// that came from the environment, whole or in part.
func hideSecrets(problem string, env map[string]string) string {
	for name, value := range env {
		value = strings.ToLower(strings.TrimSpace(value))
		if value == "" {
			continue
		}
		reference := "${" + name + "}"
		problem = quoted.ReplaceAllStringFunc(problem, func(q string) string {
			text, _ := strconv.Unquote(strings.ToLower(q))
			text = strings.TrimSuffix(text, "…")
			if text != "" && (strings.Contains(value, text) || strings.Contains(text, value)) {
				return `"` + reference + `"`
			}
			return q
		})
		if whole, err := regexp.Compile("(?i)" + regexp.QuoteMeta(value)); err == nil && len(value) > 3 {
			problem = whole.ReplaceAllLiteralString(problem, reference)
		}
	}
	return parameter.ReplaceAllString(credentials.ReplaceAllString(problem, "$1$2***@"), "$1=***")
}

// keyName is as much of an unknown key as is safe to show: "{secret:abc}",
// with its space forgotten, has the key "secret:abc".
var keyName = regexp.MustCompile(`^[\pL\pN_.-]{0,32}`)

func unknownKey(key string, known []string) string {
	name := keyName.FindString(key)
	if name != key && slices.Contains(known, name) {
		return fmt.Sprintf(`write a colon and a space after %q`, name)
	}
	shown := name
	if name != key {
		shown += "…"
	}
	if guess := closest(name, known); guess != "" {
		return fmt.Sprintf("unknown key %q; did you mean %q?", shown, guess)
	}
	return fmt.Sprintf("unknown key %q; the keys here are %s", shown, strings.Join(known, ", "))
}

// closest returns the known word that word is most likely a slip for, or "".
func closest(word string, known []string) string {
	word = strings.ToLower(word)
	best, least := "", 2+len(word)/4
	for _, candidate := range known {
		if d := editDistance(word, candidate); d < least {
			best, least = candidate, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
