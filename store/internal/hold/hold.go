// Package hold times the locks of the stores: how long one may be held, and how
// long to wait before asking for one again.
package hold

import (
	"context"
	"math/rand/v2"
	"time"
)

// Limit is how long a server should honour the locks, or a write in transit, of
// a caller that has gone silent. It is less than the caller itself would wait,
// so that others as patient outlast a caller that froze.
func Limit(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return 300 * time.Millisecond
	}
	return min(max(time.Until(deadline)*3/4, 100*time.Millisecond), 2*time.Second)
}

// Backoff waits a random moment. It never grows: those who have waited longest
// would be the least likely to get their turn.
func Backoff(ctx context.Context) error {
	time.Sleep(100*time.Microsecond + rand.N(time.Millisecond))
	return ctx.Err()
}
