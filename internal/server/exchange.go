package server

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// smallAnswer fits in a socket's buffer, so writing it needs no deadline.
const smallAnswer = 16 << 10

// exchange is one request on its way through the proxy. It is ReverseProxy's
// transport and response writer, and so sees both directions.
type exchange struct {
	http.ResponseWriter
	proxy          *proxy
	upload         *upload     // nil without a body
	pinsConnection bool        // the body must be read before the connection's next request
	sent           bool        // the app may have seen the request
	mayBlock       bool        // a visitor who stops reading could hold up the answer
	unwritten      int64       // of an answer whose length is known
	hijacked       bool        // the connection is a tunnel now
	release        func() bool // forgets an endless answer
}

func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func (e *exchange) WriteHeader(status int) {
	if status >= http.StatusOK {
		header := e.Header()
		if _, typed := header["Content-Type"]; !typed {
			header["Content-Type"] = nil // or net/http would guess one
		}
		if e.pinsConnection && !e.upload.complete.Load() {
			// Or net/http would throw away body that the app is still reading.
			header.Set("Connection", "close")
		}
	}
	e.ResponseWriter.WriteHeader(status)
}

func (e *exchange) Write(p []byte) (int, error) {
	if e.mayBlock {
		e.armWrite()
		defer e.disarmWrite()
	}
	n, err := e.ResponseWriter.Write(p)
	// ReverseProxy flushes only answers of unknown length, but any may come slowly.
	if e.unwritten -= int64(n); e.unwritten > 0 && err == nil {
		_ = http.NewResponseController(e.ResponseWriter).Flush() // a failure shows in the next write
	}
	return n, err
}

func (e *exchange) FlushError() error {
	e.armWrite()
	defer e.disarmWrite()
	return http.NewResponseController(e.ResponseWriter).Flush()
}

// armWrite gives the visitor twice a sender's time to take more of the
// answer: a slow link drains a full socket buffer in large steps.
func (e *exchange) armWrite() {
	_ = http.NewResponseController(e.ResponseWriter).SetWriteDeadline(time.Now().Add(2 * e.proxy.stall))
}

func (e *exchange) disarmWrite() {
	_ = http.NewResponseController(e.ResponseWriter).SetWriteDeadline(time.Time{})
}

func (e *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(e.ResponseWriter).Hijack()
	e.hijacked = err == nil
	return conn, buffered, err
}

// finish leaves deadlines for what net/http still does after the handler.
func (e *exchange) finish() {
	if e.release != nil {
		e.release()
	}
	if e.hijacked {
		return
	}
	if e.upload != nil {
		if !e.upload.complete.Load() {
			_ = e.FlushError() // the early answer must not wait for a read in progress
		}
		e.upload.stop()
	}
	if e.mayBlock {
		e.armWrite()
	}
}

// patiencePerByte sets the slowest upload that may go on for ever: 100 bytes a second.
const patiencePerByte = 10 * time.Millisecond

// upload is a request body that ends if its sender stalls or trickles. Waiting
// for the sender uses up patience and each byte earns some back, up to stall.
// Time spent waiting for the app does not count.
type upload struct {
	body     io.Reader
	w        http.ResponseWriter
	stall    time.Duration
	complete atomic.Bool
	err      atomic.Pointer[error]

	mu       sync.Mutex // the transport may read on after the handler has returned
	left     int64      // negative when unknown
	patience time.Duration
	stopped  bool
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.left == 0 {
		return 0, io.EOF
	}
	if u.stopped {
		return 0, http.ErrBodyReadAfterClose
	}
	start := time.Now()
	u.setDeadline(start.Add(u.patience))
	n, err := u.body.Read(p)
	if err != nil && err != io.EOF {
		failure := err
		u.err.Store(&failure)
		return n, err
	}
	// Once the body has ended, a deadline would cancel the request.
	u.setDeadline(time.Time{})
	u.patience = min(u.stall, u.patience-time.Since(start)+time.Duration(n)*patiencePerByte)
	u.left -= int64(n)
	u.complete.Store(u.left == 0 || err != nil)
	return n, err
}

// Close leaves the body to the server, which owns it.
func (u *upload) Close() error { return nil }

func (u *upload) stop() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
	if !u.complete.Load() && u.failure() == nil {
		u.setDeadline(time.Now().Add(u.patience))
	}
}

// failure returns why the body could not be read, if that is so.
func (u *upload) failure() error {
	if u == nil || u.err.Load() == nil {
		return nil
	}
	return *u.err.Load()
}

func (u *upload) setDeadline(t time.Time) {
	_ = http.NewResponseController(u.w).SetReadDeadline(t)
}
