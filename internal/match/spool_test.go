package match

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func checksum(t *testing.T, r io.Reader) uint32 {
	t.Helper()
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, r); err != nil {
		t.Fatal(err)
	}
	return sum.Sum32()
}

func TestLargeBodiesStayWholeAndCheap(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for contentType, around := range map[string][2]string{
		multipartType: {"--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n", "\r\n" + part(`form-data; name="text"`, "hello") + lastPart},
		jsonType:      {`{"f":"`, `","text":"hello"}`},
		formType:      {"f=", "&text=hello"},
	} {
		body := func() io.Reader { return padded(around[0], 'A', 60<<20, around[1]) }
		q, spool := start(t, setOf(t, "/", "text"), post("/", contentType, body())), NewSpool()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		failure := q.ReadBody(nil, spool, testMaxBody)
		runtime.ReadMemStats(&after)
		if failure != nil || !slices.Equal(q.Field("text"), []string{"hello"}) {
			t.Fatalf("%s: got %q, %v", contentType, q.Field("text"), failure)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
			t.Errorf("%s: allocated %d bytes", contentType, used)
		}
		if checksum(t, q.Body()) != checksum(t, body()) {
			t.Errorf("%s: the body changed", contentType)
		}
		late := q.Body()
		q.Close()
		if _, err := io.Copy(io.Discard, late); err == nil {
			t.Errorf("%s: the file outlives the request", contentType)
		}
		if files, _ := os.ReadDir(dir); len(files) > 0 || spool.memory.used.Load()+spool.disk.used.Load()+spool.fields.used.Load() != 0 {
			t.Errorf("%s: files %v or a budget is still taken", contentType, files)
		}
	}
}

type countingReader struct {
	io.Reader
	n int
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.n += n
	return n, err
}

func TestBodiesThatAreNotReadToTheEnd(t *testing.T) {
	const limit, size = 1 << 20, 2 << 20
	for _, test := range []struct {
		name, contentType, encoding, start string
		declared                           bool
		fill                               byte
		status, mostRead                   int
	}{
		{name: "image", contentType: "image/png", start: "\x89PNG", declared: true, mostRead: chunkSize},
		{name: "XML", contentType: "text/xml", start: "<?xml", fill: ' ', mostRead: chunkSize},
		{name: "binary that starts like JSON", contentType: "application/octet-stream", start: "[xyz\x01", mostRead: chunkSize},
		{name: "declared too large", contentType: formType, declared: true, status: 413},
		{name: "JSON declared too large", contentType: "text/plain", start: `{"a":"`, declared: true, status: 413, mostRead: chunkSize},
		{name: "endless form", contentType: formType, fill: 'x', status: 413, mostRead: limit + chunkSize},
		{name: "endless space", contentType: "text/plain", fill: ' ', status: 413, mostRead: limit + chunkSize},
		{name: "endless part", contentType: multipartType, start: "--b\r\n\r\n", fill: 'x', status: 413, mostRead: limit + chunkSize},
		{name: "endless header", contentType: multipartType, start: "--b\r\nX: ", fill: 'x', status: 400, mostRead: chunkSize},
		{name: "deep JSON", contentType: jsonType, fill: '[', status: 400, mostRead: chunkSize},
		{name: "compressed", contentType: jsonType, encoding: "identity, GZIP", status: 415},
	} {
		source := &countingReader{Reader: padded(test.start, test.fill, size, "")}
		r := post("/", test.contentType, source)
		r.Header.Set("Content-Encoding", test.encoding)
		if test.declared {
			r.ContentLength = size + int64(len(test.start))
		}
		q, status := start(t, setOf(t, "/?a"), r), 0
		if failure := q.ReadBody(nil, NewSpool(), limit); failure != nil {
			status = failure.Status
		}
		if status != test.status || source.n > test.mostRead {
			t.Errorf("%s: status %d after %d bytes, want %d after at most %d", test.name, status, source.n, test.status, test.mostRead)
		}
		if checksum(t, q.Body()) != checksum(t, padded(test.start, test.fill, size, "")) {
			t.Errorf("%s: the body changed", test.name)
		}
	}
}

func TestBudgets(t *testing.T) {
	spool, s := NewSpool(), setOf(t, "/", "text")
	spool.memory.size, spool.fields.size, spool.disk.size = 10, 1, 1<<20
	read := func(name string, size int64, declared bool) (*Request, *BodyError) {
		r := post("/", formType, padded(name+"=", 'x', size, ""))
		if declared {
			r.ContentLength = size + int64(len(name)) + 1
		}
		q := start(t, s, r)
		failure := q.ReadBody(nil, spool, testMaxBody)
		if checksum(t, q.Body()) != checksum(t, padded(name+"=", 'x', size, "")) {
			t.Error("the body changed")
		}
		return q, failure
	}
	first, failure := read("text", 600<<10, true)
	if failure != nil {
		t.Fatal(failure)
	}
	for _, test := range []struct {
		name     string
		size     int64
		declared bool
		want     *BodyError
	}{{"f", 600 << 10, true, errBusy}, {"f", 800 << 10, false, errBusy}, {"text", 200 << 10, true, errBusy}, {"text", 100, true, nil}} {
		q, failure := read(test.name, test.size, test.declared)
		if failure != test.want {
			t.Errorf("%+v: got %v", test, failure)
		}
		q.Close()
	}
	first.Close()
	if _, failure := read("f", 2<<20, true); failure != nil {
		t.Errorf("with the budget to itself: %v", failure)
	}
}

func TestUnwritableTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	q := start(t, setOf(t, "/?a"), post("/", formType, filler('x', 2*smallBody)))
	if _, failure := decide(q); failure != errDisk || checksum(t, q.Body()) != checksum(t, filler('x', 2*smallBody)) {
		t.Errorf("got %v, or the body changed", failure)
	}
}

func TestBodyThatWasCutOffStaysCutOff(t *testing.T) {
	r := post("/", formType, io.MultiReader(strings.NewReader("a=1"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	q := start(t, setOf(t, "/?a"), r)
	_, failure := decide(q)
	if got, err := io.ReadAll(q.Body()); failure != errCutOff || string(got) != "a=1" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, then %q, %v", failure, got, err)
	}
}
