// Package library measures Allow and the middleware on the memory store,
// beside the other Go limiters.
package library

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/bench/internal/contest"
)

var ctx = context.Background()

// limiter is one contender under one limit.
type limiter struct {
	allow func(key string) bool
	wrap  func(http.Handler) http.Handler // nil if it ships no middleware
	close func()
}

type contender struct {
	name string
	open func(count int, per time.Duration) limiter
}

// contenders has slowmode first.
var contenders = []contender{
	{"slowmode", func(count int, per time.Duration) limiter {
		g := newGuard(slowmode.Rule{Name: "post", Match: []string{"POST /posts"}, Limit: slowmode.Limit{Count: count, Per: per}})
		return limiter{wrap: g.Wrap, close: func() { _ = g.Close() }, allow: func(key string) bool {
			d, _ := g.Allow(ctx, "post", key)
			return d.Allowed
		}}
	}},
	{"x/time/rate in a map", func(count int, per time.Duration) limiter {
		var mu sync.RWMutex
		limiters := map[string]*rate.Limiter{}
		return limiter{close: func() {}, allow: func(key string) bool {
			mu.RLock()
			l := limiters[key]
			mu.RUnlock()
			if l == nil {
				mu.Lock()
				if l = limiters[key]; l == nil {
					l = rate.NewLimiter(rate.Every(per/time.Duration(count)), count)
					limiters[key] = l
				}
				mu.Unlock()
			}
			return l.Allow()
		}}
	}},
	{"x/time/rate in a sync.Map", func(count int, per time.Duration) limiter {
		var limiters sync.Map
		return limiter{close: func() {}, allow: func(key string) bool {
			l, found := limiters.Load(key)
			if !found {
				l, _ = limiters.LoadOrStore(key, rate.NewLimiter(rate.Every(per/time.Duration(count)), count))
			}
			return l.(*rate.Limiter).Allow()
		}}
	}},
	{"sethvargo/go-limiter", func(count int, per time.Duration) limiter {
		s := contest.Must(memorystore.New(&memorystore.Config{Tokens: uint64(count), Interval: per}))
		return limiter{
			wrap:  contest.Must(httplimit.NewMiddleware(s, httplimit.IPKeyFunc())).Handle,
			close: func() { _ = s.Close(ctx) },
			allow: func(key string) bool {
				_, _, _, ok, _ := s.Take(ctx, key)
				return ok
			},
		}
	}},
	{"throttled", func(count int, per time.Duration) limiter {
		quota := throttled.RateQuota{MaxRate: throttled.PerDuration(count, per), MaxBurst: count - 1}
		l := contest.Must(throttled.NewGCRARateLimiterCtx(contest.Must(memstore.NewCtx(0)), quota))
		middleware := throttled.HTTPRateLimiterCtx{RateLimiter: l, VaryBy: &throttled.VaryBy{Custom: peerAddress}}
		return limiter{wrap: middleware.RateLimit, close: func() {}, allow: func(key string) bool {
			limited, _, err := l.RateLimitCtx(ctx, key, 1)
			return !limited && err == nil
		}}
	}},
	{"go-chi/httprate", func(count int, per time.Duration) limiter {
		l := httprate.NewRateLimiter(count, per, httprate.WithKeyFuncs(func(r *http.Request) (string, error) { return peerAddress(r), nil }))
		// It has no call that both checks and counts without a request, so this is
		// the cheapest that it offers, which is not atomic.
		return limiter{wrap: l.Handler, close: func() {}, allow: func(key string) bool {
			_, used, _ := l.Status(key)
			return used+1 <= float64(count) && l.Counter().Increment(key, time.Now().UTC().Truncate(per)) == nil
		}}
	}},
	{"ulule/limiter", func(count int, per time.Duration) limiter {
		l := ulule.New(ululememory.NewStore(), ulule.Rate{Limit: int64(count), Period: per})
		return limiter{wrap: stdlib.NewMiddleware(l).Handler, close: func() {}, allow: func(key string) bool {
			c, _ := l.Get(ctx, key)
			return !c.Reached
		}}
	}},
}

func peerAddress(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func newGuard(rules ...slowmode.Rule) *slowmode.Guard {
	return contest.Must(slowmode.New(slowmode.Config{Rules: rules, Logger: slog.New(slog.DiscardHandler)}))
}
