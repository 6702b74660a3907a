package slowmode

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/ledger"
)

// response watches for the status of an admitted request. Refunds are made
// before the status is sent, so that a client that tries again at once finds
// the hit gone.
type response struct {
	http.ResponseWriter
	guard   *Guard
	ticket  *ticket // nil once the status is known
	settled bool
}

// Settle decides what becomes of the hits that Wrap took for the request that w
// answers: they are all refunded or all kept, whatever the rules say of the
// status. A handler calls it before it writes the status.
//
// It serves an app that reports a rejection with 200, and a proxy whose own
// error is not the app's answer.
func Settle(w http.ResponseWriter, refund bool) {
	for {
		if r, ours := w.(*response); ours {
			r.settle(func(*rule) bool { return refund })
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return
		}
		w = wrapper.Unwrap()
	}
}

func (r *response) settle(refunds func(*rule) bool) {
	t := r.ticket
	if t == nil || r.settled {
		return
	}
	r.settled = true
	var claims []ledger.Claim
	for i := range t.lines {
		l, before := &t.lines[i], len(claims)
		if !refunds(l.rule) {
			continue
		}
		for _, c := range t.claims[l.from:l.to] {
			if c.Charged() {
				claims = append(claims, c)
			}
		}
		if l.refunded = len(claims) > before; l.refunded {
			l.rule.counter.Add(activity.Refunded)
		}
	}
	if claims != nil {
		_ = r.guard.ledger.Refund(claims, t.at) // it fails only under overload, and the hit then stands
	}
}

// finish runs once, at the final status. The RateLimit fields wait until now,
// since a proxy clears the header after each 1xx.
func (r *response) finish(status int) {
	if r.ticket != nil {
		r.settle(func(by *rule) bool { return by.refunds.Has(status) })
		r.ticket.addFields(r.Header())
		r.detach()
	}
}

// detach lets go of the ticket, which will serve another request.
func (r *response) detach() { r.ticket = nil }

func (r *response) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		r.finish(status)
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(p []byte) (int, error) {
	r.finish(http.StatusOK)
	return r.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile working.
func (r *response) ReadFrom(src io.Reader) (int64, error) {
	r.finish(http.StatusOK)
	return io.Copy(r.ResponseWriter, src)
}

func (r *response) Flush() { _ = r.FlushError() }

func (r *response) FlushError() error {
	r.finish(http.StatusOK)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.finish(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }
