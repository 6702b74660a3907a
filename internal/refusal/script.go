package refusal

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

//go:embed slowmode.js
var scriptSource string

var (
	blockComment = regexp.MustCompile(`(?s)/\*\*.*?\*/ ?`)
	lineStart    = regexp.MustCompile(`(?m)^\s*(//.*\s*)*`)
	// spacing has a group for each thing that squeeze keeps.
	spacing = regexp.MustCompile(`("[^"\n]*"|\x60[^\x60]*\x60)` + // a string
		`|[;,]\s*([}\]])\s*` + // the end of a block or list, without its last separator
		`|\s*([-+*/!=,:;?|&<>(){}[\]])\s*`) // a sign
)

// compact drops JSDoc, whole-line comments and indentation from this package's embedded
// files, which have none of these inside a string. It also drops the carriage returns of
// a Windows checkout, which a browser would not count in the content policy's hashes.
func compact(source string) string {
	source = strings.ReplaceAll(source, "\r", "")
	return lineStart.ReplaceAllString(blockComment.ReplaceAllString(source, ""), "")
}

// squeeze drops the white space around signs from a compacted script. That must end its
// statements with semicolons, and have no escaped quote, no "a - -b", and neither
// quotes nor spaces in a regular expression.
func squeeze(script string) string { return spacing.ReplaceAllString(script, "$1$2$3") }

type scriptFile struct {
	plain, gzipped []byte
	etag           string
}

var script = sync.OnceValue(func() scriptFile {
	plain := []byte(squeeze(compact(scriptSource)))
	var gzipped bytes.Buffer
	zw, _ := gzip.NewWriterLevel(&gzipped, gzip.BestCompression) // a valid level
	_, _ = zw.Write(plain)                                       // into memory
	_ = zw.Close()
	sum := sha256.Sum256(plain)
	return scriptFile{plain, gzipped.Bytes(), fmt.Sprintf(`W/"%x"`, sum[:8])}
})

// ServeScript answers a GET or HEAD of /.slowmode/slowmode.js.
func ServeScript(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	file := script()
	h.Set("Content-Type", "text/javascript; charset=utf-8")
	h.Set("Cache-Control", "public, max-age=3600")
	h.Set("Etag", file.etag)
	h.Add("Vary", "Accept-Encoding")
	body := file.plain
	if acceptsGzip(r) && r.Header.Get("Range") == "" {
		h.Set("Content-Encoding", "gzip")
		body = file.gzipped
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

func acceptsGzip(r *http.Request) bool {
	for entry := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, weight := weighted(entry); strings.EqualFold(coding, "gzip") {
			return weight > 0
		}
	}
	return false
}
