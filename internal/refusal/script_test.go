package refusal

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func getScript(headers ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), request(headers...)
	r.Method = http.MethodGet
	ServeScript(w, r)
	return w
}

func TestScriptIsSmall(t *testing.T) {
	w := getScript("Accept-Encoding", "br, gzip")
	t.Logf("%d bytes, gzipped", w.Body.Len())
	if w.Body.Len() >= 4000 {
		t.Errorf("the script has grown to %d bytes, gzipped", w.Body.Len())
	}
	unzipped, err := gzip.NewReader(w.Body)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if plain := getScript("Accept-Encoding", "gzip;q=0"); err != nil || !bytes.Equal(text, plain.Body.Bytes()) {
		t.Errorf("the gzipped script is not the plain one (%v)", err)
	}
}

func TestScriptHeaders(t *testing.T) {
	w := getScript()
	if got := w.Header().Get("Content-Type"); got != "text/javascript; charset=utf-8" {
		t.Errorf("Content-Type: %s", got)
	}
	if again := getScript("If-None-Match", w.Header().Get("Etag")); again.Code != http.StatusNotModified {
		t.Errorf("with its ETag: %d", again.Code)
	}
}

func TestSqueezeKeepsStrings(t *testing.T) {
	const source, want = "const a = f(\"x, y\", `${b} (c)`) ?? d - 1;\n", "const a=f(\"x, y\",`${b} (c)`)??d-1;"
	if got := squeeze(source); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCompactIgnoresLineEndings(t *testing.T) {
	if compact(strings.ReplaceAll(pageScriptSource, "\n", "\r\n")) != pageScript {
		t.Error("CRLF changes the page's script, and so its hash")
	}
}
