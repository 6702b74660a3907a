package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/window"
)

// maxBody leaves room for a long post as the key of a text rule.
const maxBody = 1 << 20

// object is a JSON object of a request. Its getters note what is wrong with a
// member and go on, so that err can tell of every mistake at once.
type object struct {
	path     string // of the object within the body, such as "checks[1]."
	values   map[string]json.RawMessage
	mistakes *slowmode.Mistakes
}

// readObject reads a body that may have the named members, whatever type it
// declares: "curl -d" calls everything a form.
func readObject(w http.ResponseWriter, r *http.Request, names ...string) (object, error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return object{}, fail(http.StatusRequestEntityTooLarge, "TOO_LARGE", "the body is larger than 1 MiB")
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case err != nil:
		err = errors.New("it was cut off")
	case len(data) == 0:
		err = errors.New("it is empty")
	case !utf8.Valid(data):
		err = errors.New("it is not UTF-8")
	default:
		err = json.Unmarshal(data, new(json.RawMessage))
	}
	if err == nil && data[0] != '{' {
		err = errors.New("it is another kind of value")
	}
	if err != nil {
		return object{}, fail(http.StatusBadRequest, "MALFORMED", "the body must be a JSON object (%s): %v", strings.Join(names, ", "), err)
	}
	o := object{mistakes: new(slowmode.Mistakes)}
	o.parse(data, names)
	return o, o.err()
}

// parse takes the members from data, which is a valid JSON object. It stops at
// the first that is unknown or repeated.
func (o *object) parse(data []byte, names []string) {
	o.values = map[string]json.RawMessage{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, _ = decoder.Token() // the brace; valid JSON gives no errors
	for decoder.More() {
		token, _ := decoder.Token()
		name := fmt.Sprintf("%.64s", token)
		var value json.RawMessage
		_ = decoder.Decode(&value)
		if !slices.Contains(names, name) {
			o.wrong(name, "this member is unknown; use %s", strings.Join(names, ", "))
			return
		}
		if o.values[name] != nil {
			o.wrong(name, "this member is given twice")
			return
		}
		o.values[name] = value
	}
}

func (o object) wrong(name, format string, args ...any) {
	*o.mistakes = append(*o.mistakes, slowmode.Mistake{Field: o.path + name, Problem: fmt.Sprintf(format, args...)})
}

func (o object) err() error {
	if len(*o.mistakes) == 0 {
		return nil
	}
	return *o.mistakes
}

// has reports whether a member is given. A null is not.
func (o object) has(name string) bool {
	return o.values[name] != nil && string(o.values[name]) != "null"
}

// text returns a member that must be a string with something in it, like example.
func (o object) text(name, example string) string {
	var text string
	if !o.has(name) {
		o.wrong(name, "this member is missing; give a string such as %q", example)
	} else if json.Unmarshal(o.values[name], &text) != nil || text == "" {
		o.wrong(name, "%.64s will not do; give a string such as %q", o.values[name], example)
	}
	return text
}

// optional parses a string member, and returns the zero T if there is none.
func optional[T any](o object, name, example string, parse func(string) (T, error)) (value T) {
	if !o.has(name) {
		return value
	}
	if text := o.text(name, example); text != "" {
		var err error
		if value, err = parse(text); err != nil {
			o.wrong(name, "%.400v", err)
		}
	}
	return value
}

// lasting returns the member "for", or 0 for no end.
func (o object) lasting() time.Duration {
	return optional(o, "for", "1h", func(text string) (time.Duration, error) {
		d, err := window.ParseDuration(text)
		if err == nil && d <= 0 {
			err = fmt.Errorf(`%q is no time at all; use one such as "1h", or leave "for" out for no end`, text)
		}
		return d, err
	})
}

// key returns the member "key" as one value for each part. The rule knows
// whether there are enough.
func (o object) key() []string {
	if !o.has("key") {
		return nil
	}
	var parts []json.RawMessage
	if json.Unmarshal(o.values["key"], &parts) != nil {
		parts = []json.RawMessage{o.values["key"]}
	}
	values := make([]string, len(parts))
	for i, part := range parts {
		switch first := part[0]; {
		case first == '"':
			_ = json.Unmarshal(part, &values[i]) // a valid string
		case first == '-' || '0' <= first && first <= '9':
			values[i] = numberText(string(part))
		default:
			o.wrong("key", "give a string, a number, or an array of these")
			return nil
		}
	}
	return values
}

// numberText spells a JSON number as a key: 42.0 is "42", and an id that is too
// long for a float keeps every digit.
func numberText(literal string) string {
	if n, err := strconv.ParseFloat(literal, 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
		return strconv.FormatInt(int64(n), 10)
	}
	return literal
}

// objects returns a member that is an array of objects with the named members,
// as far as the first that is wrong.
func (o object) objects(name string, names ...string) (list []object) {
	var items []json.RawMessage
	if json.Unmarshal(o.values[name], &items) != nil {
		o.wrong(name, "give an array of objects (%s)", strings.Join(names, ", "))
	}
	for i := 0; i < len(items) && o.err() == nil; i++ {
		place := fmt.Sprintf("%s[%d]", name, i)
		if items[i][0] != '{' {
			o.wrong(place, "give an object (%s)", strings.Join(names, ", "))
			break
		}
		item := object{path: o.path + place + ".", mistakes: o.mistakes}
		item.parse(items[i], names)
		list = append(list, item)
	}
	return list
}
