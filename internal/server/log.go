package server

import (
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	logInterval  = 10 * time.Second
	maxLogDetail = 2000
)

// throttledLog writes one kind of warning that visitors can provoke: at most
// one line per logInterval, which counts the ones left out before it.
type throttledLog struct {
	log     *slog.Logger
	message string

	mu      sync.Mutex
	next    time.Time
	skipped int
}

func newThrottledLog(log *slog.Logger, message string) *throttledLog {
	return &throttledLog{log: log, message: message}
}

func (t *throttledLog) warn(detail string) {
	t.mu.Lock()
	now, skipped := time.Now(), t.skipped
	if now.Before(t.next) {
		t.skipped++
		t.mu.Unlock()
		return
	}
	t.next, t.skipped = now.Add(logInterval), 0
	t.mu.Unlock()

	attrs := []any{"error", strings.TrimSpace(detail[:min(len(detail), maxLogDetail)])}
	if skipped > 0 {
		attrs = append(attrs, "not_logged", skipped)
	}
	t.log.Warn(t.message, attrs...)
}

// std adapts t for the ErrorLog fields of net/http.
func (t *throttledLog) std() *log.Logger { return log.New(t, "", 0) }

func (t *throttledLog) Write(line []byte) (int, error) {
	t.warn(string(line))
	return len(line), nil
}
