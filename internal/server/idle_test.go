package server

import (
	"net"
	"net/http"
	"testing"
	"time"
)

type endableConn struct {
	net.Conn
	ended bool
}

func (c *endableConn) SetReadDeadline(time.Time) error {
	c.ended = true
	return nil
}

func TestOnlyACrowdOfIdleConnectionsEndsEarly(t *testing.T) {
	var idle idlers
	open := func(states ...http.ConnState) *endableConn {
		conn := new(endableConn)
		idle.note(conn, http.StateNew)
		for _, state := range states {
			idle.note(conn, state)
		}
		return conn
	}
	wait := func(rounds int) {
		for range rounds {
			idle.thin()
		}
	}
	working := open(http.StateActive, http.StateIdle, http.StateActive)
	tunnel := open(http.StateActive, http.StateIdle, http.StateHijacked)
	var crowd []*endableConn
	for range maxIdle {
		crowd = append(crowd, open(http.StateActive, http.StateIdle))
	}
	if wait(5 * idleRounds); crowd[0].ended {
		t.Fatal("a connection was ended while there was no crowd")
	}

	last := open(http.StateActive, http.StateIdle)
	if wait(idleRounds); !crowd[0].ended || last.ended {
		t.Errorf("ended: the oldest %v, the newest %v; want only the oldest", crowd[0].ended, last.ended)
	}
	later := open(http.StateActive, http.StateIdle)
	if wait(5 * idleRounds); !last.ended {
		t.Error("the last of the crowd was left open")
	}
	if later.ended || working.ended || tunnel.ended {
		t.Errorf("ended: one that came after the crowd %v, one in use %v, a tunnel %v", later.ended, working.ended, tunnel.ended)
	}
}
