package store

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Memory is a Store that lives and ends with the process. The zero value is
// ready to use.
//
// A guard without a store keeps its settings in one. It keeps its hits in a
// denser table with a size cap, which Memory lacks.
type Memory struct {
	mu   sync.Mutex
	rows map[Key]Row
}

// Update implements [Store].
func (m *Memory) Update(ctx context.Context, keys []Key, edit func(now time.Time, rows []Row)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rows == nil {
		m.rows = map[Key]Row{}
	}
	now := time.Now()
	rows := make([]Row, len(keys))
	for i, key := range keys {
		if row := m.rows[key]; !row.expired(now) {
			rows[i] = row
		}
	}
	edit(now, rows)
	for i, key := range keys {
		if len(rows[i].Value) == 0 {
			delete(m.rows, key)
		} else {
			m.rows[key] = rows[i]
		}
	}
	return nil
}

// Sweep implements [Store].
func (m *Memory) Sweep(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(m.rows, func(_ Key, row Row) bool { return row.expired(now) })
	return nil
}

// Close implements [Store].
func (m *Memory) Close() error { return nil }

func (r Row) expired(now time.Time) bool {
	return r.Expires != 0 && r.Expires <= now.UnixMilli()
}
