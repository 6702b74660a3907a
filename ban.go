package slowmode

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/control"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/window"
)

const (
	// A blocked client's refusals are held, so that its flood slows itself.
	holdFor = time.Second
	maxHeld = 1024
)

// bans counts this instance's refusals by address, as hits in a ledger of their own.
type bans struct {
	strikes *ledger.Ledger
	book    *ledger.Book
	refused activity.Counter // requests refused by a block or a ban
	held    atomic.Int32
	unsaid  atomic.Int64 // bans since the last line in the log
}

func newBans(maxMemory int64) *bans {
	strikes := ledger.New(ledger.Options{MaxMemory: maxMemory})
	return &bans{strikes: strikes, book: strikes.Book("strikes")}
}

// strike counts a refusal against the client's address, and bans it at the last one.
func (g *Guard) strike(v *visit, r *http.Request) {
	ban := v.plan.Ban
	if ban.After.Off() || v.client.Shared || !v.client.Addr.IsValid() || sentForAnotherSite(r) {
		return
	}
	b, client := g.bans, key.Group(v.client.Addr, v.plan.IPv6Prefix)
	addr := client.Addr().As16()
	claims := []ledger.Claim{{Book: b.book, ID: b.book.ID(addr[:]), Limit: window.Of(ban.After.Count, ban.After.Per)}}
	if _, _ = b.strikes.Charge(claims); claims[0].Free <= 1 { // memory never fails
		_ = b.strikes.Reset(claims) // so that a lifted ban is a fresh start
		g.board.Ban(client, ban.For)
		b.unsaid.Add(1)
	}
}

// sentForAnotherSite reports whether a browser says that another site's page
// made it send r. Such a page must not be able to get its visitors banned.
func sentForAnotherSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	page := cmp.Or(r.Header.Get("Origin"), r.Referer())
	if page == "" {
		return false
	}
	u, err := url.Parse(page)
	return err != nil || !strings.EqualFold(u.Host, r.Host)
}

func (g *Guard) logBans() {
	if n := g.bans.unsaid.Swap(0); n > 0 {
		g.logger.Info("banned addresses in the last minute", "count", n)
	}
}

// admitBlocked refuses a blocked client's request if any rule matches it.
func (g *Guard) admitBlocked(v *visit, w http.ResponseWriter, r *http.Request, wait time.Duration) bool {
	if !v.guarded() && g.readBody(v, w, r) == nil && !v.guarded() {
		v.reset()
		return true
	}
	g.countBlocked(v.plan, v.client.Addr)
	if !v.plan.ForwardAuth {
		if held := g.bans.hold(r, min(wait, holdFor)); wait != control.Forever {
			wait = max(wait-held, time.Millisecond)
		}
	}
	v.plan.refuse(w, r, blocked(wait))
	return false
}

// hold waits for d, unless too many wait already or the client leaves.
func (b *bans) hold(r *http.Request, d time.Duration) (held time.Duration) {
	defer b.held.Add(-1)
	if b.held.Add(1) > maxHeld {
		return 0
	}
	select {
	case <-time.After(d):
		return d
	case <-r.Context().Done():
		return 0
	}
}
