package storetest

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode/store"
)

const callers = 12

// together runs do(0) to do(n-1) at once, and waits for them.
func together(n int, do func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { do(i) })
	}
	wg.Wait()
}

func oneMakesRow(t *testing.T, instances []store.Store) {
	for range 10 {
		keys := Keys(2)
		var makers atomic.Int32
		together(callers, func(caller int) {
			var made bool
			err := update(instances[caller%len(instances)], keys, func(_ time.Time, rows []store.Row) {
				// Most only look, which makes a SQL store take its placeholders back.
				if made = caller%3 == caller/4 && len(rows[0].Value) == 0; made {
					rows[0].Value = []byte("made")
				}
			})
			if err != nil {
				t.Error(err)
			} else if made {
				makers.Add(1)
			}
		})
		if n := makers.Load(); n != 1 {
			t.Fatalf("%d callers made the row", n)
		}
	}
}

// account is a row that holds a number and the time of its last change.
type account struct{ balance, changed int64 }

func readAccount(row store.Row) account {
	if len(row.Value) == 0 {
		return account{}
	}
	return account{int64(binary.BigEndian.Uint64(row.Value)), int64(binary.BigEndian.Uint64(row.Value[8:]))}
}

// add changes the balance in row. An empty account is deleted, so that rows come and go.
func add(row *store.Row, amount int64, now time.Time) {
	balance := readAccount(*row).balance + amount
	if *row = (store.Row{}); balance != 0 {
		row.Value = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(balance)), uint64(now.UnixMilli()))
	}
}

// losesNoWrite moves money between accounts, in any order, and counts the moves
// in a row that all callers want. Readers must always find the books balanced.
func losesNoWrite(t *testing.T, instances []store.Store) {
	const moves = 20
	counter, accounts := Keys(1), Keys(6)
	together(callers, func(caller int) {
		s, random := instances[caller%len(instances)], rand.New(rand.NewPCG(uint64(caller), 0))
		for move := range moves {
			order := random.Perm(len(accounts))
			var early bool
			err := update(s, []store.Key{accounts[order[0]], counter[0], accounts[order[1]]}, func(now time.Time, rows []store.Row) {
				early = now.UnixMilli() < readAccount(rows[1]).changed
				add(&rows[0], -1, now)
				add(&rows[1], 1, now)
				add(&rows[2], 1, now)
			})
			var sum int64
			if err == nil && move%2 == 0 {
				err = update(s, accounts, func(_ time.Time, rows []store.Row) {
					sum = 0
					for _, row := range rows {
						sum += readAccount(row).balance
					}
				})
			}
			if err != nil || early || sum != 0 {
				t.Errorf("error: %v; time ran backwards: %v; the accounts add up to %d", err, early, sum)
				return
			}
		}
	})
	if got := readAccount(Get(t, instances[0], counter...)[0]).balance; got != callers*moves {
		t.Errorf("counted %d moves of %d", got, callers*moves)
	}
}

// guardsReadRows has each caller write its own row only if all rows are empty.
func guardsReadRows(t *testing.T, instances []store.Store) {
	for range 20 {
		keys := Keys(len(instances))
		count := func(rows []store.Row) (n int) {
			for _, row := range rows {
				n += len(row.Value)
			}
			return n
		}
		together(len(instances), func(i int) {
			err := update(instances[i], keys, func(_ time.Time, rows []store.Row) {
				if count(rows) == 0 {
					rows[i].Value = []byte{1}
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
		if n := count(Get(t, instances[0], keys...)); n != 1 {
			t.Fatalf("%d callers found every row empty", n)
		}
	}
}
