package identity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

const (
	maxAnswerBytes = 256 << 10
	maxIDBytes     = 512
)

var errAnswerTooLong = fmt.Errorf("the answer is longer than %d KiB", maxAnswerBytes>>10)

// passedOn are the headers that make a question the visitor's own. Apps that
// tie a login to an address or a browser would otherwise end it.
var passedOn = []string{
	"Authorization", "User-Agent",
	"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip",
}

// question returns the "who am I" request of the visitor who sent r.
func (s *asker) question(ctx context.Context, r *http.Request, cookies []string) *http.Request {
	header := http.Header{"Accept": {"application/json"}}
	for _, name := range append(slices.Clip(passedOn), http.CanonicalHeaderKey(s.ClientIPHeader)) {
		if lines := r.Header[name]; lines != nil {
			header[name] = slices.Clone(lines)
		}
	}
	if cookies != nil {
		header["Cookie"] = cookies
	}
	target := *s.url
	question := http.Request{
		Method: http.MethodGet, URL: &target, RequestURI: s.Path, Header: header, Body: http.NoBody,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Host: r.Host, RemoteAddr: r.RemoteAddr, TLS: r.TLS,
	}
	return question.WithContext(ctx)
}

// put returns the user that the app names, or "" if it says that there is none.
func (s *asker) put(question *http.Request) (string, error) {
	ctx, cancel := context.WithTimeout(question.Context(), askTimeout)
	defer cancel()
	got := answer{header: http.Header{}}
	got.record(s.app, question.WithContext(ctx))
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("the app took longer than %s", askTimeout)
	case got.err != nil:
		return "", got.err
	case got.status >= http.StatusInternalServerError,
		got.status == http.StatusNotFound, got.status == http.StatusMethodNotAllowed, got.status == http.StatusTooManyRequests:
		return "", fmt.Errorf("GET user.ask.path gave status %d", got.status)
	case got.status >= http.StatusMultipleChoices || got.body.Len() == 0:
		return "", nil
	}
	// A PHP file that was saved with a byte order mark prints it first.
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimLeft(got.body.Bytes(), "\ufeff")))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return "", errors.New("the answer is not JSON")
	}
	id := idAt(document, s.Field)
	if len(id) > maxIDBytes {
		return "", fmt.Errorf("user.ask.field is longer than %d bytes", maxIDBytes)
	}
	if id == "0" { // how PHP apps name a guest
		return "", nil
	}
	return id, nil
}

// answer is a ResponseWriter that keeps a bounded response.
type answer struct {
	header http.Header
	status int
	body   bytes.Buffer
	err    error
}

func (a *answer) record(app http.Handler, r *http.Request) {
	defer func() {
		switch p := recover(); {
		case p == nil:
		case p != any(http.ErrAbortHandler): // with which a proxy gives up on a body
			panic(p)
		case a.err == nil:
			a.err = errors.New("the answer broke off")
		}
	}()
	app.ServeHTTP(a, r)
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(status int) {
	if a.status < http.StatusOK {
		a.status = status
	}
}

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	if a.body.Len()+len(p) > maxAnswerBytes {
		a.err = errAnswerTooLong
		return 0, a.err
	}
	return a.body.Write(p)
}
