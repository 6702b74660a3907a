package main

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/slowmode/slowmode/internal/ledger"
)

const mebibyte = 1 << 20

// paceCollector tunes the garbage collector until ctx ends, unless the
// environment does.
//
// By default Go lets garbage grow as large as the live heap. That collects a
// small heap far too often, and doubles one full of hits, which hold no pointers
// and cost nothing to collect. A fixed limit would not do either: open
// connections can fill it, and the collector then never rests.
func paceCollector(ctx context.Context, maxMemory int64) {
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	maxMemory = cmp.Or(maxMemory, ledger.DefaultMaxMemory)
	debug.SetGCPercent(400)
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for limit := int64(0); ctx.Err() == nil; <-ticker.C {
		if next := memoryLimit(maxMemory, readUsage()); next != limit {
			limit = next
			debug.SetMemoryLimit(limit) // stops the world for a moment
		}
	}
}

// usage is the runtime's memory, in bytes.
type usage struct {
	needed  int64 // what no collection would free
	scanned int64 // what each collection must read
}

// memoryLimit leaves room for garbage in proportion to what a collection costs, and some in any case.
func memoryLimit(maxMemory int64, u usage) int64 {
	room := max(2*u.scanned, maxMemory/8, 4*mebibyte)
	return max(maxMemory, u.needed+room) / mebibyte * mebibyte
}

func readUsage() usage {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/total:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	total, released, free, objects, live, scanned := value(0), value(1), value(2), value(3), value(4), value(5)
	return usage{needed: total - released - free - objects + live, scanned: scanned}
}
