package match

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// maxPattern keeps every name and value in a pattern far shorter than what is
// kept of a request's, so that cutting those short never loses a match.
const maxPattern = 600

// headerPrefix marks a condition on a header instead of a field.
const headerPrefix = "header:"

var (
	methodNames = strings.Fields(`GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY SEARCH REPORT
		PURGE LINK UNLINK PROPFIND PROPPATCH MKCOL MKCALENDAR COPY MOVE LOCK UNLOCK`)
	hostSyntax  = regexp.MustCompile(`^([\w*.-]+|\[[[:xdigit:]:.]+\])(:(\d+|\*))?$`)
	placeholder = regexp.MustCompile(`\{[\pL\pN_-]*\}`)
	remainder   = regexp.MustCompile(`^\{[\pL\pN_-]*\.\.\.\}$`)
	// Other routers' placeholders (<id>, [id], (.:format)) and regular expressions.
	// Taken as text, they would give a rule that never matches.
	foreignSegment = regexp.MustCompile(`[{}\\<>\[\]|^]|\(\.?:|\(\.[*+]\)|^\.[*+]$|\$$`)
	foreignValue   = regexp.MustCompile(`\||^<.*>$|^\(?\.[*+]\)?$|^\^|\\[dw]|\][*+]$`)
)

// A Pattern describes requests: [METHOD[,METHOD] ][host]/path[?name=value&name].
type Pattern struct {
	text    string
	methods []string // none: any
	host    glob     // nil: any
	path    pathGlob
	terms   []term
}

// A term is one name=value or bare name of a pattern.
type term struct {
	name   string // as written, without headerPrefix
	header bool
	text   string // the whole term as written
	value  glob   // a bare name is name=*
}

// ParsePattern reads a pattern. Its error says how to mend the text.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: strings.TrimSpace(text)}
	if len(p.text) > maxPattern {
		return Pattern{}, fmt.Errorf("a pattern has at most %d bytes; shorten it with *", maxPattern)
	}
	if strings.Contains(p.text, "#") {
		return Pattern{}, errors.New("browsers do not send the part after #; leave it out, or write %23 for the character")
	}
	route, query, _ := strings.Cut(p.text, "?")
	slash := strings.IndexByte(route, '/')
	if slash < 0 {
		return Pattern{}, errors.New(`the path is missing or does not start with /; write it like "POST /posts", or "POST /**" for every path`)
	}
	if strings.HasSuffix(route[:slash], ":") && strings.HasPrefix(route[slash:], "//") {
		return Pattern{}, errors.New(`a pattern has no scheme; write it like "POST /posts" or "POST example.com/posts"`)
	}
	hostStart := strings.LastIndexAny(route[:slash], " \t") + 1

	var err error
	if p.methods, err = parseMethods(route[:hostStart]); err != nil {
		return Pattern{}, err
	}
	if p.host, err = parseHost(route[hostStart:slash], route[slash:]); err != nil {
		return Pattern{}, err
	}
	if p.path, err = parsePath(route[slash:]); err != nil {
		return Pattern{}, err
	}
	if p.terms, err = parseTerms(query); err != nil {
		return Pattern{}, err
	}
	return p, nil
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// HasFields reports whether the pattern names a field, which a body could hold.
func (p Pattern) HasFields() bool {
	return slices.ContainsFunc(p.terms, func(t term) bool { return !t.header })
}

func parseMethods(text string) ([]string, error) {
	methods := strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ",", " "))
	for _, method := range methods {
		if !slices.Contains(methodNames, method) {
			return nil, fmt.Errorf("%q is not an HTTP method; write one like POST, several like POST,PUT, or none for any method", method)
		}
	}
	if slices.Contains(methods, http.MethodGet) && !slices.Contains(methods, http.MethodHead) {
		methods = append(methods, http.MethodHead)
	}
	return methods, nil
}

// parseHost is strict about what looks like a host, because a forgotten slash
// or space would otherwise give a rule that never matches.
func parseHost(host, path string) (glob, error) {
	lower := strings.ToLower(host)
	switch {
	case host == "" || host == "*":
		return nil, nil
	case slices.Contains(methodNames, strings.ToUpper(host[strings.LastIndexByte(host, ',')+1:])):
		return nil, fmt.Errorf("put a space after the method: %q", host+" "+path)
	case !hostSyntax.MatchString(host):
		return nil, fmt.Errorf("%q is not a host name; start the path with /, and write an international host in its xn-- form", host)
	case strings.HasSuffix(lower, ".php") || !strings.ContainsAny(host, ".:") && lower != "localhost":
		return nil, fmt.Errorf("the path must start with /: write %q, or %q if that is a host name", "/"+host+path, host+"."+path)
	}
	return parseGlob(hostName(host), false), nil
}

// hostName strips the port and the trailing dot.
func hostName(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.TrimRight(host, ".")
}

func parsePath(text string) (pathGlob, error) {
	var path pathGlob
	text = strings.TrimSuffix(strings.ReplaceAll(text, "%2f", "%2F"), "/{$}")
	for segment := range strings.SplitSeq(strings.ReplaceAll(text, "%2F", "/"), "/") {
		starred := placeholder.ReplaceAllString(segment, "*")
		switch {
		case segment == "" || segment == ".":
		case segment == "**" || remainder.MatchString(segment):
			path = path.thenAnything()
		case segment == "..":
			return nil, errors.New("paths are compared cleaned; write the path without .. segments")
		case strings.ContainsAny(segment, " \t\r\n"):
			return nil, errors.New("the path holds a space; write %20 for one, and give several patterns as a list")
		case strings.Contains(segment, "**"):
			return nil, fmt.Errorf("** stands alone between slashes; in %q use *, or add /** after it", segment)
		case foreignSegment.MatchString(starred):
			return nil, notUnderstood(segment, "*, **, {name}")
		case len(segment) > 1 && segment[0] == ':':
			return nil, fmt.Errorf("write {%s} for any segment, or %%3A for a real colon", segment[1:])
		default:
			path = append(path, parseGlob(starred, false))
		}
	}
	return path, nil
}

func parseTerms(query string) ([]term, error) {
	var terms []term
	for text := range strings.SplitSeq(query, "&") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		name, value, hasValue := strings.Cut(text, "=")
		if value = strings.TrimSpace(value); !hasValue || value != "" && placeholder.FindString(value) == value {
			value = "*"
		}
		t := term{text: text, value: parseGlob(value, true)}
		t.name, t.header = strings.CutPrefix(string(appendUnescaped(nil, strings.TrimSpace(name), true)), headerPrefix)
		if FieldName(t.name) == "" {
			return nil, fmt.Errorf("%q names no field; write name=value, or a bare name", text)
		}
		if strings.ContainsAny(name, "*?") {
			return nil, fmt.Errorf("the name in %q cannot hold * or ?; join fields with &, and give alternatives as a list of patterns", text)
		}
		if foreignValue.MatchString(value) {
			return nil, notUnderstood(value, "*")
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func notUnderstood(text, wildcards string) error {
	return fmt.Errorf("%q is not understood: patterns are not regular expressions; use %s or a list of patterns, and percent-escape a sign that is meant as text", text, wildcards)
}
