package match

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
)

// Limits on what is kept of a body.
const (
	maxName    = 4 << 10
	maxValue   = 1 << 20
	maxValues  = 64      // different ones, of one field
	maxKept    = 4 << 20 // bytes of all values
	freeFields = 64 << 10
	chunkSize  = 32 << 10
)

// A BodyError says why a body that a rule needs could not be read with certainty.
type BodyError struct {
	Status      int
	Code, Cause string
}

func (e *BodyError) Error() string { return e.Cause }

func badBody(format string, args ...any) *BodyError {
	return &BodyError{http.StatusBadRequest, "BAD_BODY", fmt.Sprintf(format, args...)}
}

func tooLarge(what string, limit int64) *BodyError {
	return &BodyError{http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", fmt.Sprintf("%s too large: the limit is %d bytes", what, limit)}
}

var (
	errSlow       = &BodyError{http.StatusRequestTimeout, "BODY_TIMEOUT", "the request body arrives too slowly"}
	errCompressed = &BodyError{http.StatusUnsupportedMediaType, "COMPRESSED_BODY", "the request body is compressed; send it without Content-Encoding"}
	errCutOff     = badBody("the request body was cut off or badly framed")
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A body is one pass over a request's body. It records the bytes and shows them
// to every parser that may find fields in them.
type body struct {
	recording
	q       *Request
	source  io.Reader
	limit   int64
	size    int64
	pace    pace
	ended   error      // what the source gave last: nil, io.EOF or its failure
	failure *BodyError // ends the pass

	form    *formParser // nil unless declared
	json    jsonParser
	inParts bool // the multipart parser is at work
	part    clip // the value of the current multipart part
	kept    int  // bytes in q.values
	fields  share
}

// ReadBody reads the fields in the body, and keeps the bytes for Body. It stops
// early in a body that is plainly neither a form nor JSON. It sets read deadlines
// through w, which may be nil. A second call repeats the result of the first.
func (q *Request) ReadBody(w http.ResponseWriter, spool *Spool, maxBody int64) *BodyError {
	if q.body != nil {
		return q.body.failure
	}
	if !q.unread {
		return nil
	}
	b := &body{q: q, source: q.r.Body, limit: maxBody, fields: share{budget: &spool.fields}, part: clip{limit: maxValue}}
	b.recording = recording{memory: share{budget: &spool.memory}, disk: share{budget: &spool.disk}, expected: q.r.ContentLength}
	b.json.start(b)
	if b.source == nil {
		b.source = http.NoBody
	}
	q.body = b

	q.eachKeyField(func(v *values) { v.wanted = true })
	b.readParsedForm()
	b.read(w)
	q.unread = b.failure != nil
	if q.findMatches(); !q.unread {
		q.eachKeyField(func(v *values) { b.fail(v.overflow) })
		if b.failure != nil {
			q.unread = true
			q.findMatches()
		}
	}
	return b.failure
}

// eachKeyField visits the fields that the keys of the matching rules read.
func (q *Request) eachKeyField(visit func(*values)) {
	for _, m := range q.matches {
		for _, f := range q.set.rules[m.Rule].fields {
			visit(q.valuesOf(f))
		}
	}
}

// Body returns the whole body from its start, whether or not ReadBody succeeded.
// Reading it after Close gives this request's bytes or an error.
func (q *Request) Body() io.ReadCloser {
	b := q.body
	if b == nil {
		return q.r.Body
	}
	if b.ended != nil {
		return io.NopCloser(b.replay(endReader{b.ended}))
	}
	return io.NopCloser(b.replay(b.source))
}

// An endReader repeats how a body ended, which net/http reports only once.
type endReader struct{ err error }

func (r endReader) Read([]byte) (int, error) { return 0, r.err }

func (b *body) release() {
	b.recording.release()
	b.fields.release()
}

// fail keeps the first failure. A nil one is none.
func (b *body) fail(failure *BodyError) {
	if b.failure == nil {
		b.failure = failure
	}
}

// readParsedForm covers a Go app whose earlier middleware has consumed the body.
func (b *body) readParsedForm() {
	r := b.q.r
	b.readValues(r.PostForm)
	if r.MultipartForm != nil {
		b.readValues(r.MultipartForm.Value)
		for name := range r.MultipartForm.File {
			b.open([]byte(name), false)
		}
	}
}

func (b *body) readValues(form map[string][]string) {
	for name, list := range form {
		if f := b.open([]byte(name), false); f != nil {
			for _, value := range list {
				b.part.add([]byte(value))
				b.take(f, &b.part)
			}
		}
	}
}

func (b *body) read(w http.ResponseWriter) {
	r := b.q.r
	if isCompressed(r.Header) {
		b.fail(errCompressed)
		return
	}
	declared := declaredType(r)
	if declared != (bodyType{}) && !b.admit() {
		return
	}
	if declared.form {
		b.form = newFormParser(b)
	}
	b.pace = startPace(w, r)
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)

	if declared.multipart && r.MultipartForm == nil {
		b.readMultipart(chunk[:])
	}
	for b.form != nil || !b.json.done {
		if _, err := b.Read(chunk[:]); err != nil {
			break
		}
		if b.json.isDocument() && !b.admit() {
			break
		}
	}
	if b.failure != errSlow { // that deadline stays, or the server would wait for the rest
		b.pace.stop(b.ended != nil)
	}
	if b.failure == nil {
		b.json.finish()
		if b.form != nil {
			b.form.finish()
		}
	}
}

// admit refuses a body on its declared length, which saves reading it.
func (b *body) admit() bool {
	if b.expected > b.limit {
		b.fail(tooLarge("the request body is", b.limit))
	} else if b.expected > smallBody && !b.disk.fits(b.expected) {
		b.fail(errBusy)
	}
	return b.failure == nil
}

// Read takes the next bytes from the client through the recording and the
// parsers. It ends with io.EOF or b.failure.
func (b *body) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	if b.ended != nil {
		return 0, io.EOF
	}
	n, err := b.source.Read(p)
	b.size += int64(n)
	if n > 0 {
		b.fail(b.add(p[:n]))
		b.json.write(p[:n])
		if b.form != nil {
			b.form.write(p[:n])
		}
	}
	if b.ended = err; err != nil {
		b.fail(b.readFailure(err))
	} else if !b.pace.advance(n) {
		b.fail(errSlow)
	}
	if b.size > b.limit && (b.form != nil || !b.json.done || b.inParts) {
		b.fail(tooLarge("the request body is", b.limit))
	}
	if !b.fields.growTo(int64(b.held() - freeFields)) {
		b.fail(errBusy)
	}
	return n, nil
}

func (b *body) readFailure(err error) *BodyError {
	if errors.Is(err, io.EOF) || errors.Is(err, http.ErrBodyReadAfterClose) && b.size == 0 {
		return nil
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errSlow
	}
	if limited, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge("the request body is", limited.Limit)
	}
	return errCutOff
}

// held returns the memory that field values take.
func (b *body) held() int {
	n := b.kept + cap(b.part.text) + cap(b.json.value.text) + cap(b.q.folded)
	if b.form != nil {
		n += cap(b.form.value.text)
	}
	return n
}

// open starts a field of a form, and returns it if its value is of interest.
func (b *body) open(name []byte, cut bool) *field {
	var f *field
	b.q.name, f = b.q.enter(b.q.name[:0], name, cut, inBody)
	return b.ifNeeded(f)
}

func (b *body) ifNeeded(f *field) *field {
	if f == nil || b.keeps(f) || !f.literals.isEmpty() || slices.ContainsFunc(f.globs, func(g globFact) bool { return !g.value.isAny() }) {
		return f
	}
	return nil
}

func (b *body) keeps(f *field) bool {
	return f.slot >= 0 && f.slot < len(b.q.values) && b.q.values[f.slot].wanted
}

// take judges a complete value of f, keeps it if a key reads it, and empties it.
func (b *body) take(f *field, value *clip) {
	defer value.reset()
	b.q.noteValue(f, value.text, value.cut, inBody)
	if !b.keeps(f) {
		return
	}
	kept, text := b.q.valuesOf(f), value.whole()
	switch {
	case kept.overflow != nil:
	case len(kept.list) <= maxValues && slices.ContainsFunc(kept.list, func(known string) bool { return known == string(text) }):
	case len(kept.list) >= maxValues:
		kept.overflow = badBody("the field %q has too many different values", f.name)
	case b.kept+len(text) > maxKept:
		kept.overflow = tooLarge("the fields that rules read are", maxKept)
	default:
		kept.list = append(kept.list, string(text))
		b.kept += len(text)
	}
}

// isCompressed lets pass the character sets that some clients put in Content-Encoding.
func isCompressed(h http.Header) bool {
	for _, line := range h["Content-Encoding"] {
		for coding := range strings.SplitSeq(strings.ToLower(line), ",") {
			if !slices.Contains([]string{"", "identity", "none", "utf-8", "utf8"}, strings.TrimSpace(coding)) {
				return true
			}
		}
	}
	return false
}

// A bodyType is what any Content-Type line of a request could be taken to say.
type bodyType struct{ form, multipart, json bool }

func declaredType(r *http.Request) bodyType {
	var t bodyType
	untyped := true
	for _, line := range r.Header["Content-Type"] {
		for item := range strings.SplitSeq(strings.ToLower(line), ",") {
			name, _, _ := strings.Cut(item, ";")
			t.form = t.form || strings.Contains(name, "urlencoded")
			t.multipart = t.multipart || strings.Contains(name, "multipart/")
			t.json = t.json || strings.Contains(name, "json")
			untyped = untyped && name == ""
		}
	}
	t.form = t.form || untyped && strings.EqualFold(r.Method, http.MethodPost) // as Rack has it
	return t
}
