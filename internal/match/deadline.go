package match

import (
	"net/http"
	"time"
)

const (
	maxStall = 15 * time.Second // the longest pause in a body
	minRate  = 2 << 10          // bytes a second, which the slowest mobile link exceeds
)

// A pace is a read deadline that moves on with progress: every minRate bytes
// earn a second, up to maxStall ahead.
type pace struct {
	control *http.ResponseController // nil: no connection to set it on
	due     time.Time
	final   time.Time // from the server's own ReadTimeout, or zero
}

func startPace(w http.ResponseWriter, r *http.Request) pace {
	now := time.Now()
	p := pace{due: now.Add(maxStall)}
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.ReadTimeout > 0 {
		p.final = now.Add(server.ReadTimeout)
	}
	if w != nil {
		p.control = http.NewResponseController(w)
	}
	p.apply()
	return p
}

// advance credits n bytes, and reports whether they came in time.
func (p *pace) advance(n int) bool {
	now := time.Now()
	if now.After(p.due) {
		return false
	}
	p.due = now.Add(min(maxStall, p.due.Sub(now)+time.Duration(n)*time.Second/minRate))
	p.apply()
	return true
}

func (p *pace) apply() {
	if !p.final.IsZero() && p.final.Before(p.due) {
		p.due = p.final
	}
	p.set(p.due)
}

// stop leaves the connection as net/http would have it: with the server's
// deadline while some of the body is unread, and with none after.
func (p *pace) stop(bodyEnded bool) {
	if bodyEnded {
		p.set(time.Time{})
	} else {
		p.set(p.final)
	}
}

func (p *pace) set(deadline time.Time) {
	if p.control != nil && p.control.SetReadDeadline(deadline) != nil {
		p.control = nil
	}
}
