package ledger

import "sync/atomic"

// hotKey lets a key that its shard has refused twice in a row be answered
// without the lock. The seal ties the time to the key and its limit, so another
// key, a changed limit or a torn read is a miss.
type hotKey struct {
	until atomic.Int64
	seal  atomic.Uint64
}

func seal(c *Claim, until int64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return c.ID ^ (uint64(until)^uint64(c.Limit.Per)<<32)*odd + uint64(c.Limit.Count)
}

// wait returns how long c is known to be refused, or 0 or less.
func (h *hotKey) wait(c *Claim, now int64) int64 {
	if until := h.until.Load(); h.seal.Load() == seal(c, until) {
		return until - now
	}
	return 0
}

// heat notes that c was refused at now.
func (s *shard) heat(c *Claim, now int64) {
	if s.lastRefused != c.ID {
		s.cool(s.lastRefused)
		s.lastRefused = c.ID
		return
	}
	s.hot.until.Store(now + c.Next)
	s.hot.seal.Store(seal(c, now+c.Next))
}

// cool is called whenever the log of id changes.
func (s *shard) cool(id uint64) {
	if s.lastRefused == id && s.hot.until.Load() != 0 {
		s.hot.until.Store(0)
	}
}
