// Package identity finds the verified user behind a request: from a signed
// token, or by asking the app.
package identity

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// UserFunc returns a request's user, or "" if it has none. It fits slowmode.Config.User.
type UserFunc = func(*http.Request) (string, error)

// idAt returns the string or number at a dotted path in a JSON document that
// was decoded with UseNumber, or "". A name may itself hold dots, as claims
// that are URLs do.
func idAt(node any, path string) string {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		child := member(node, path[:end])
		if child == nil {
			continue
		}
		if end < len(path) {
			return idAt(child, path[end+1:])
		}
		switch id := child.(type) {
		case string:
			return id
		case json.Number:
			return id.String()
		}
	}
	return ""
}

func member(node any, name string) any {
	switch node := node.(type) {
	case map[string]any:
		return node[name]
	case []any:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(node) {
			return node[i]
		}
	}
	return nil
}

func validCookieName(name string) bool {
	return name != "" && !strings.ContainsAny(name, "=;, \t")
}
