package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/slowmode/slowmode"
)

// endpoint is a handler that leaves it to ServeHTTP to answer an error.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		f := asFailure(err)
		body := members{"success": false, "code": f.code, "message": f.cause, "error": f.cause}
		if f.field != "" {
			body["field"] = f.field
		}
		writeJSON(w, f.status, body)
	}
}

// members is a JSON object to be written.
type members map[string]any

// failure is an error as the API tells it.
type failure struct {
	status             int
	code, field, cause string
}

func (f failure) Error() string { return f.cause }

func fail(status int, code, format string, args ...any) error {
	return failure{status: status, code: code, cause: fmt.Sprintf(format, args...)}
}

func asFailure(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	if m, ok := errors.AsType[slowmode.Mistakes](err); ok {
		return failure{http.StatusBadRequest, "INVALID", m[0].Field, m.Error()}
	}
	if errors.Is(err, slowmode.ErrUnknownRule) {
		return failure{http.StatusNotFound, "UNKNOWN_RULE", "rule", fmt.Sprintf("%.200s; use the name of a configured rule", err)}
	}
	// What remains comes from the store, whose own words may name its host and user.
	return failure{status: http.StatusServiceUnavailable, code: "UNAVAILABLE", cause: "the store is down or busy; try again, or see /v1/status"}
}

// reply answers 200 with body.
func reply(w http.ResponseWriter, body any) error {
	writeJSON(w, http.StatusOK, body)
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only for a caller who has gone
}

// refuse writes the 429 for d: always as JSON, since some HTTP libraries ask
// for HTML by default.
func refuse(w http.ResponseWriter, r *http.Request, c *slowmode.Control, d slowmode.Decision) {
	r = r.Clone(r.Context())
	r.Header.Set("Accept", "application/json")
	c.WriteRefusal(w, r, d)
}

// each converts a list. The result is never nil, which JSON would write as null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
