package identity

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/window"
)

const (
	maxInFlight          = 64
	maxInFlightPerClient = 8
	budgetMemory         = 8 << 20
)

var (
	lookupLimit = window.Of(20, 10*time.Second)

	errBusy = errors.New("too many visitors are waiting for the app to say who they are")
)

// spentError is the wait of a client that has no lookups left.
type spentError time.Duration

func (spentError) Error() string { return "too many unknown logins from this address" }

func (e spentError) RetryAfter() time.Duration { return time.Duration(e) }

// A budget keeps invented credentials from turning into load on the app.
type budget struct {
	hits     *ledger.Ledger // in memory, where no call fails
	inFlight *semaphore.Weighted

	mu     sync.Mutex
	queues map[netip.Prefix]*queue
}

// A queue makes one client's lookups take turns. Each holds a hit until it has
// found its user, so a crowd behind one address would otherwise refuse itself.
type queue struct {
	turns   *semaphore.Weighted
	members int
}

func newBudget() *budget {
	return &budget{
		hits:     ledger.New(ledger.Options{MaxMemory: budgetMemory}),
		inFlight: semaphore.NewWeighted(maxInFlight),
		queues:   map[netip.Prefix]*queue{},
	}
}

// charge takes a hit, and returns its claim and its time: 0 if it was refused.
func (b *budget) charge(bookName, key string) ([]ledger.Claim, int64) {
	book := b.hits.Book(bookName)
	claims := []ledger.Claim{{Book: book, ID: book.StringID(key), Limit: lookupLimit}}
	at, _ := b.hits.Charge(claims)
	return claims, at
}

// spend runs lookup if the client can afford it. One that finds a user is free,
// unless that user is found over and over, by one login in ever new spellings.
func (b *budget) spend(ctx context.Context, client netip.Prefix, lookup func() (user string)) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	q := b.join(client)
	defer b.leave(client, q)
	if q.turns.Acquire(waiting, 1) != nil {
		return "", errBusy
	}
	defer q.turns.Release(1)

	hit, at := b.charge("clients", client.String())
	if at == 0 {
		return "", spentError(time.Duration(hit[0].Next) * time.Millisecond)
	}
	if b.inFlight.Acquire(waiting, 1) != nil {
		_ = b.hits.Refund(hit, at)
		return "", errBusy
	}
	defer b.inFlight.Release(1)

	user := lookup()
	if user != "" {
		if _, free := b.charge("users", user); free != 0 {
			_ = b.hits.Refund(hit, at)
		}
	}
	return user, nil
}

func (b *budget) join(client netip.Prefix) *queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queues[client]
	if q == nil {
		q = &queue{turns: semaphore.NewWeighted(maxInFlightPerClient)}
		b.queues[client] = q
	}
	q.members++
	return q
}

func (b *budget) leave(client netip.Prefix, q *queue) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(b.queues, client)
	}
}
