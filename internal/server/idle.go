package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxIdle is how many connections may wait out the long idle time-out.
	// Each holds a file and some 20 KB.
	maxIdle = 1000
	// idleRounds is into how many rounds the patience with a crowd is divided.
	idleRounds = 10
)

// idlers ends idle connections early when there is a crowd of them.
type idlers struct {
	// conns maps a net.Conn to an *atomic.Int64: 0 while it is in use, else
	// one more than the round in which it went idle.
	conns sync.Map
	round atomic.Int64
	// crowded is the last round that found a crowd. Whoever was in it has
	// the short time-out, however few are left by then.
	crowded int64
}

// note is the server's ConnState.
func (i *idlers) note(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		i.conns.Store(conn, new(atomic.Int64))
	case http.StateActive:
		i.set(conn, 0)
	case http.StateIdle:
		i.set(conn, i.round.Load()+1)
	case http.StateHijacked, http.StateClosed:
		i.conns.Delete(conn)
	}
}

func (i *idlers) set(conn net.Conn, since int64) {
	if known, ok := i.conns.Load(conn); ok {
		known.(*atomic.Int64).Store(since)
	}
}

// watch holds rounds until ctx ends.
func (i *idlers) watch(ctx context.Context, patience time.Duration) {
	ticker := time.NewTicker(patience / idleRounds)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			i.thin()
		}
	}
}

func (i *idlers) thin() {
	round, idle := i.round.Add(1), 0
	for conn, state := range i.conns.Range {
		since := state.(*atomic.Int64).Load()
		if since == 0 {
			continue
		}
		if since <= i.crowded && round-since >= idleRounds {
			_ = conn.(net.Conn).SetReadDeadline(time.Now()) // its own goroutine then closes it
		} else {
			idle++
		}
	}
	if idle > maxIdle {
		i.crowded = round
	}
}
