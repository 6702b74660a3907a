package match

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
)

// Multipart parsers disagree on everything that is not regular, PHP's most of
// all. So mime/multipart reads the body, and this file refuses whatever another
// parser could read differently.

const (
	maxBoundary   = 256
	maxPartHeader = 4 << 10 // PHP splits lines of 5 KiB, and so sees headers that are not there
)

var (
	boundaryParam = regexp.MustCompile(`^([^"\\]*(?:"[^"\\]*"[^"\\]*)*;\s*)((?i)boundary)=(?:"([^"\\]+)"|([^\s",;\\]+))(;.*)?$`)
	nameParam     = regexp.MustCompile(`(?i)(?:^|;)\s*name\s*[*=]`)
	nameValue     = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|([^\s"';\\=][^\s"';\\]*))\s*(?:;|$)`)
	fileParams    = regexp.MustCompile(`^form-data; ?name=(?:"[^"\\]*"|[^\s"';\\]+); ?filename=(?:"[^"]|[^\s"';])`)
	wideCharset   = regexp.MustCompile(`(?i)utf-?(16|32)|ucs-?2|base64`)
	quotedPairs   = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

func irregular(cause string) *BodyError {
	return badBody("the multipart body is irregular: %s", cause)
}

func (b *body) readMultipart(chunk []byte) {
	b.inParts = true
	lines := b.q.r.Header["Content-Type"]
	boundary, failure := boundaryOf(lines)
	frames := &framing{source: b, delimiter: []byte("--" + boundary), window: []byte("\n")}
	doubtful := failure != nil && mentionsBoundary(strings.Join(lines, ","))
	if failure == nil {
		if failure = b.readParts(frames, boundary, chunk); failure == nil {
			return
		}
	}
	// An empty body is harmless. So is JSON under the wrong type, if no parser
	// could find a part in it.
	for !b.json.done && frames.count == 0 {
		if _, err := frames.Read(chunk); err != nil {
			break
		}
	}
	if b.size > 0 && (doubtful || !b.json.isDocument() || frames.count > 0) {
		b.fail(failure)
	}
}

func mentionsBoundary(text string) bool { return strings.Contains(strings.ToLower(text), "boundary") }

// boundaryOf accepts a Content-Type only if its boundary is beyond doubt. PHP
// takes the first "boundary" anywhere in the line, in lower case if there is one.
func boundaryOf(lines []string) (string, *BodyError) {
	if slices.ContainsFunc(lines, func(line string) bool { return line != lines[0] }) {
		return "", irregular("the request has several Content-Type headers")
	}
	m := boundaryParam.FindStringSubmatch(lines[0])
	if m == nil {
		return "", irregular("Content-Type has no well-formed boundary")
	}
	before, key, boundary, after := m[1], m[2], m[3]+m[4], m[5]
	if mentionsBoundary(before+after) || key != "boundary" && strings.Contains(boundary, "boundary") {
		return "", irregular("Content-Type names more than one boundary")
	}
	if len(boundary) > maxBoundary {
		return "", irregular("the boundary is too long")
	}
	return boundary, nil
}

func (b *body) readParts(frames *framing, boundary string, chunk []byte) *BodyError {
	reader := multipart.NewReader(frames, boundary)
	for parts := 0; ; parts++ {
		part, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a missing final boundary
			if _, err = io.Copy(io.Discard, frames); err != nil {
				return partFailure(err)
			}
			if frames.count != parts+1 {
				return irregular("the boundary occurs inside a part, or after the last one")
			}
			return nil
		}
		if err == nil {
			err = b.readPart(part, chunk)
		}
		if err != nil {
			return partFailure(err)
		}
	}
}

func partFailure(err error) *BodyError {
	if failure, ok := errors.AsType[*BodyError](err); ok {
		return failure
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return irregular("it ends without the final boundary")
	}
	return irregular("a boundary line or a part's header is malformed")
}

func (b *body) readPart(part *multipart.Part, chunk []byte) error {
	for key, lines := range part.Header {
		if strings.Contains(key, " ") || key == "Content-Disposition" && len(lines) > 1 {
			return irregular("a part has a malformed or repeated header")
		}
	}
	name, isFile, failure := partName(part.Header.Get("Content-Disposition"))
	if failure != nil {
		return failure
	}
	f := b.open([]byte(name), false)
	if f == nil && strings.HasPrefix(name, "=?") { // how .NET spells names that are not ASCII
		if decoded, err := new(mime.WordDecoder).Decode(name); err == nil {
			f = b.open([]byte(decoded), false)
		}
	}
	if f != nil && !isFile && isEncoded(part.Header) {
		return irregular("a field has a Content-Transfer-Encoding or a wide charset")
	}
	var to io.Writer = &b.part
	if f == nil || isFile {
		to = io.Discard
	}
	if _, err := io.CopyBuffer(to, part, chunk); err != nil {
		return err
	}
	if to != io.Discard {
		b.take(f, &b.part)
	}
	return nil
}

// partName reads a Content-Disposition. A part is a file only if every parser
// would say so; any other is read as a field.
func partName(disposition string) (name string, isFile bool, failure *BodyError) {
	if rest, ok := strings.CutPrefix(disposition, `form-data; name="`); ok {
		// What browsers send. They escape no backslash and no "; name=" in a file's name.
		name, rest, closed := strings.Cut(rest, `"`)
		file, isFile := strings.CutPrefix(rest, `; filename="`)
		if closed && !strings.Contains(name, `\`) && (rest == "" || isFile && file != "" && strings.IndexByte(file, '"') == len(file)-1) {
			return name, len(file) > 1, nil
		}
	}
	params := nameParam.FindAllStringIndex(disposition, 2)
	if len(params) == 0 {
		return "", false, nil
	}
	if len(params) > 1 {
		return "", false, irregular("a part has more than one name")
	}
	start := params[0][1]
	m := nameValue.FindStringSubmatch(disposition[start:])
	if m == nil || disposition[start-1] != '=' {
		return "", false, irregular("a part's name is malformed")
	}
	return quotedPairs.Replace(m[1]) + m[2], fileParams.MatchString(disposition), nil
}

// isEncoded reports whether some parsers would decode a part and others not.
func isEncoded(h textproto.MIMEHeader) bool {
	for _, line := range h["Content-Transfer-Encoding"] {
		if !slices.Contains([]string{"7bit", "8bit", "binary"}, strings.ToLower(line)) {
			return true
		}
	}
	return slices.ContainsFunc(h["Content-Type"], wideCharset.MatchString)
}

// A framing watches the raw bytes on their way to mime/multipart. It counts all
// that any parser could take for a boundary line, and checks the headers after.
type framing struct {
	source    io.Reader
	delimiter []byte
	window    []byte // not yet checked, after one byte of context
	count     int
	failure   *BodyError
}

func (f *framing) Read(p []byte) (int, error) {
	if f.failure != nil {
		return 0, f.failure
	}
	n, err := f.source.Read(p)
	f.window = append(f.window, p[:n]...)
	if lookahead := maxPartHeader + 2*maxBoundary; err != nil {
		f.check(len(f.window))
	} else if len(f.window) > 3*lookahead {
		f.check(len(f.window) - lookahead)
	}
	if f.failure != nil {
		return 0, f.failure
	}
	return n, err
}

// check looks at the delimiters that start before end, and moves the window on.
func (f *framing) check(end int) {
	for at := 1; f.failure == nil; at++ {
		i := bytes.Index(f.window[at:], f.delimiter)
		if at += i; i < 0 || at >= end {
			break
		}
		after := f.window[at+len(f.delimiter):]
		startsLine := f.window[at-1] == '\n'
		endsLine := len(after) > 0 && (after[0] == '\n' || after[0] == 0 || bytes.HasPrefix(after, []byte("\r\n")))
		if startsLine || endsLine {
			f.count++
			if !bytes.HasPrefix(after, []byte("--")) {
				f.failure = f.checkHeader(after)
			}
		}
	}
	f.window = append(f.window[:0], f.window[end-1:]...)
}

// checkHeader is given the bytes from the end of a delimiter on.
func (f *framing) checkHeader(text []byte) *BodyError {
	_, rest, more := bytes.Cut(text[:min(len(text), maxPartHeader)], []byte("\n"))
	for more {
		var line []byte
		switch line, rest, more = bytes.Cut(rest, []byte("\n")); {
		case !more:
		case len(line) == 0 || string(line) == "\r":
			return nil
		case line[0] == ' ' || line[0] == '\t' || bytes.HasPrefix(line, f.delimiter):
			return irregular("a part's header is folded or unfinished")
		}
	}
	return irregular("a part's header is too long or unfinished")
}
