package match

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeWriter is a ResponseWriter whose connection follows the fake clock.
type pipeWriter struct {
	http.ResponseWriter
	conn     net.Conn
	deadline time.Time
}

func (w *pipeWriter) SetReadDeadline(deadline time.Time) error {
	w.deadline = deadline
	return w.conn.SetReadDeadline(deadline)
}

// upload reads a form whose pieces come one a second, and then no more.
func upload(t *testing.T, server *http.Server, contentType string, piece, pieces, size int) (*BodyError, time.Duration, time.Time) {
	client, conn := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range pieces {
			time.Sleep(time.Second)
			if _, err := io.Copy(client, filler('x', int64(piece))); err != nil {
				return
			}
		}
	}()
	defer func() { conn.Close(); <-done }()
	r := post("/", contentType, io.LimitReader(conn, int64(size)))
	r = r.WithContext(context.WithValue(r.Context(), http.ServerContextKey, server))
	w, began := &pipeWriter{conn: conn}, time.Now()
	failure := start(t, setOf(t, "/?a"), r).ReadBody(w, NewSpool(), testMaxBody)
	return failure, time.Since(began), w.deadline
}

func TestDeadlineFollowsProgress(t *testing.T) {
	for _, test := range []struct {
		name                string
		readTimeout         time.Duration
		piece, pieces, size int
		want                *BodyError
		within              time.Duration
	}{
		{"an honest slow upload", 0, 4 << 10, 600, 600 * 4 << 10, nil, 600 * time.Second},
		{"a trickle", 0, 10, 600, 6000, errSlow, maxStall + time.Second},
		{"a stall after a burst", 0, 1 << 20, 1, 2 << 20, errSlow, maxStall + time.Second},
		{"the server's own limit", 5 * time.Second, 4 << 10, 600, 1 << 20, errSlow, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			failure, took, deadline := upload(t, &http.Server{ReadTimeout: test.readTimeout}, formType, test.piece, test.pieces, test.size)
			if failure != test.want || took > test.within || deadline.IsZero() != (failure == nil) {
				t.Errorf("%s: got %v after %v, leaving the deadline %v", test.name, failure, took, deadline)
			}
		})
	}
}

func TestServerDeadlineReturnsForTheUnreadRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := time.Now().Add(time.Hour)
		failure, _, deadline := upload(t, &http.Server{ReadTimeout: time.Hour}, "image/png", 100, 1, 1000)
		if failure != nil || !deadline.Equal(want) {
			t.Errorf("got %v and the deadline %v, want %v", failure, deadline, want)
		}
	})
}
