package slowmode

import (
	"net/netip"
	"strconv"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/refusal"
)

// count counts a request under a rule whose tightest claim is c. If that claim
// does not fit, it returns for how many refusals the client should be recorded.
func (g *Guard) count(r *rule, c *ledger.Claim, admitted bool) uint64 {
	outcome := activity.Refused
	switch {
	case c.Free > 0:
		if admitted {
			r.counter.Add(activity.Admitted)
		}
		return 0
	case c.Observe:
		outcome = activity.WouldRefuse
	}
	return g.activity.Sample(r.counter.Add(outcome))
}

// client returns what may be shown of a key: an address or a user. Any other
// may be a secret.
func (r *rule) client(values []string) (addr netip.Addr, user string) {
	if len(values) == 1 && r.byAddress {
		addr, _ = key.ParseAddr(values[0])
	} else if len(values) == 1 && r.byUser {
		user = values[0]
	}
	return addr, user
}

// recordKey records a refused client that is known by its key alone.
func (g *Guard) recordKey(p *plan, r *rule, c *ledger.Claim, count uint64, values ...string) {
	addr, user := r.client(values)
	g.record(p, r, c, count, addr, user)
}

func (g *Guard) record(p *plan, r *rule, c *ledger.Claim, count uint64, addr netip.Addr, user string) {
	g.activity.Record(activity.Refusal{
		Rule: r.Name, Code: r.code, Address: p.addressText(addr), User: user,
		ID: strconv.FormatUint(c.ID, 16), Count: count, Observed: c.Observe,
	})
}

func (g *Guard) countBlocked(p *plan, addr netip.Addr) {
	if n := g.activity.Sample(g.bans.refused.Add(activity.Refused)); n > 0 {
		g.activity.Record(activity.Refusal{Code: refusal.Blocked, Address: p.addressText(addr), Count: n})
	}
}

// addressText names the addresses that count as one client with addr.
func (p *plan) addressText(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return rangeText(key.Group(addr, p.IPv6Prefix))
}

func rangeText(r netip.Prefix) string {
	if r.IsSingleIP() {
		return r.Addr().String()
	}
	return r.String()
}
