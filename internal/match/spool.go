package match

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

const (
	smallBody    = 256 << 10 // a larger one goes to disk
	memoryBudget = 32 << 20  // for all small bodies; past it they go to disk too
	fieldBudget  = 64 << 20  // for all long field values
	diskBudget   = 1 << 30
)

var (
	errBusy = &BodyError{http.StatusServiceUnavailable, "BUSY", "too many large request bodies are in progress; try again shortly"}
	errDisk = &BodyError{http.StatusServiceUnavailable, "BUSY", "the request body could not be stored: the temporary directory is full or not writable"}
)

// A Spool holds the budgets that all bodies in progress share. It is safe for
// concurrent use.
type Spool struct{ memory, fields, disk budget }

// NewSpool returns a Spool that keeps large bodies in the temporary directory.
func NewSpool() *Spool {
	return &Spool{memory: budget{size: memoryBudget}, fields: budget{size: fieldBudget}, disk: budget{size: diskBudget}}
}

type budget struct {
	size int64
	used atomic.Int64
}

// A share is what one request has taken from a budget.
type share struct {
	budget *budget
	taken  int64
}

// fits reports whether n bytes are free. Whoever has the budget alone may
// exceed it, so that a generous limit on one body holds.
func (s *share) fits(n int64) bool {
	used := s.budget.used.Load()
	return used == s.taken || n-s.taken <= s.budget.size-used
}

// growTo raises the share to n bytes, if they are free.
func (s *share) growTo(n int64) bool {
	more := n - s.taken
	if more <= 0 {
		return true
	}
	if used := s.budget.used.Add(more); used > s.budget.size && used != n {
		s.budget.used.Add(-more)
		return false
	}
	s.taken = n
	return true
}

func (s *share) release() {
	if s.taken > 0 {
		s.budget.used.Add(-s.taken)
		s.taken = 0
	}
}

// A recording keeps the bytes read from a body: head, then file, then tail. Its
// memory is never reused, so a reader that outlives it sees no other request.
type recording struct {
	memory, disk share
	expected     int64 // the declared length, or -1

	head     []byte
	file     *os.File
	unlinked bool
	fileSize int64
	tail     []byte // the last bytes, which found no room
}

// add keeps p even when it fails; nothing may be added after that.
func (r *recording) add(p []byte) *BodyError {
	if n := len(r.head) + len(p); r.file == nil && max(int64(n), r.expected) <= smallBody && r.memory.growTo(int64(n)) {
		r.head = append(r.head, p...)
		return nil
	}
	n, failure := r.write(p)
	r.fileSize += int64(n)
	if failure != nil {
		r.tail = bytes.Clone(p[n:])
	}
	return failure
}

func (r *recording) write(p []byte) (int, *BodyError) {
	if !r.disk.growTo(r.fileSize + int64(len(p))) {
		return 0, errBusy
	}
	if r.file == nil {
		file, err := os.CreateTemp("", "slowmode-body-")
		if err != nil {
			return 0, errDisk
		}
		// Without a name, not even a crash leaves the file behind. Windows refuses this.
		r.file, r.unlinked = file, os.Remove(file.Name()) == nil
	}
	n, err := r.file.Write(p)
	if err != nil {
		return n, errDisk
	}
	return n, nil
}

// replay returns the recorded bytes, followed by rest.
func (r *recording) replay(rest io.Reader) io.Reader {
	if r.file == nil && r.tail == nil {
		return io.MultiReader(bytes.NewReader(r.head), rest)
	}
	return io.MultiReader(bytes.NewReader(r.head), io.NewSectionReader(r.file, 0, r.fileSize), bytes.NewReader(r.tail), rest)
}

func (r *recording) release() {
	if r.file != nil {
		_ = r.file.Close() // nothing in it is needed any more
		if !r.unlinked {
			_ = os.Remove(r.file.Name())
		}
	}
	r.memory.release()
	r.disk.release()
}
