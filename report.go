package slowmode

import (
	"net/http"
	"net/netip"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/ledger"
)

// Counts is what one rule has decided on this instance since it started.
type Counts struct {
	Rule                                     string
	Admitted, Refused, WouldRefuse, Refunded uint64
}

// Counts returns the counts of each rule.
func (c *Control) Counts() []Counts {
	rules := c.guard.plan.Load().rules
	counts := make([]Counts, len(rules))
	for i, r := range rules {
		total := r.counter.Total
		counts[i] = Counts{r.Name, total(activity.Admitted), total(activity.Refused), total(activity.WouldRefuse), total(activity.Refunded)}
	}
	return counts
}

// History holds, for each of its Rules, the counts of Admitted, Refused and
// WouldRefuse in buckets of Step, oldest first. The last closes at End.
type History = activity.History

// History returns this instance's last hour.
func (c *Control) History() History {
	var names []string
	for _, r := range c.guard.plan.Load().rules {
		names = append(names, r.Name)
	}
	return c.guard.activity.History(names)
}

// Refused tells of a refused client: its Address and User where known, the Rule,
// the Count of refusals, and an ID for [Control.ResetID]. It holds no cookie,
// token or text.
type Refused = activity.Refusal

// Refusals returns the clients that this instance has refused most, those of the
// last minute first, and its latest refusals. Beyond 256 refusals a second, both
// come from a sample.
func (c *Control) Refusals() (top, latest []Refused) { return c.guard.activity.Refusals() }

// Health is the state of this instance and its store.
type Health struct {
	ledger.Health
	// Policy is [Config.OnStoreError].
	Policy string
	// Blocked counts the requests refused by a block or a ban.
	Blocked uint64
	// ProxyPeer is set once guarded requests have come from what seems to be a
	// proxy whose visitors all count as one. ProxyRemedy is the line to add.
	ProxyPeer, ProxyRemedy string
}

// Health returns the present state.
func (c *Control) Health() Health {
	g := c.guard
	p := g.plan.Load()
	h := Health{Health: g.ledger.Health(), Policy: string(p.policy), Blocked: g.bans.refused.Total(activity.Refused)}
	strikes := g.bans.strikes.Health()
	h.Memory, h.MaxMemory = h.Memory+strikes.Memory, h.MaxMemory+strikes.MaxMemory
	if n := p.proxyNotice.Load(); n != nil {
		h.ProxyPeer, h.ProxyRemedy = n.peer, n.remedy
	}
	return h
}

// Client returns the address behind r, through the trusted proxies. It is
// invalid for the peer of a unix socket that names nobody.
func (c *Control) Client(r *http.Request) netip.Addr {
	return c.guard.plan.Load().resolver.Resolve(r).Addr
}
