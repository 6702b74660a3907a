package faulttest

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/storetest"
)

// LoseReplies cuts the connection as the server confirms a write, and checks
// that the write is not made a second time.
func LoseReplies(t *testing.T, db *testenv.Database, open Opener) {
	var cut atomic.Bool
	s := open.Must(t, strings.Replace(db.URL, db.Addr, relay(t, db.Addr, &cut), 1))
	direct := open.Must(t, db.URL)
	storetest.Put(t, s, "warm", time.Minute, storetest.Keys(1)...) // statements get prepared

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	keys, runs := storetest.Keys(1), 0
	err := s.Update(ctx, keys, func(now time.Time, rows []store.Row) {
		runs++
		cut.Store(runs == 1)
		Append(now, rows)
	})
	if err == nil {
		t.Error("Update reported no error")
	}
	if got := storetest.Get(t, direct, keys...)[0].Value; len(got) > 1 {
		t.Errorf("the row was written %d times", len(got))
	}
	Recover(t, s)
}

// relay passes connections on to addr. Once cut is set, the next reply is
// dropped along with its connection.
func relay(t *testing.T, addr string, cut *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go carry(client, addr, cut)
		}
	}()
	return listener.Addr().String()
}

func carry(client net.Conn, addr string, cut *atomic.Bool) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for reply := make([]byte, 32<<10); ; {
		n, err := server.Read(reply)
		if err != nil || cut.Swap(false) {
			return
		}
		_, _ = client.Write(reply[:n])
	}
}
