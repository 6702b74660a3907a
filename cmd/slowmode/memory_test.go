package main

import (
	"runtime"
	"testing"
)

func TestMemoryLimit(t *testing.T) {
	for _, c := range []struct {
		name                             string
		maxMemory, needed, scanned, want int64 // MiB
	}{
		{"a quiet guard may use max_memory", 128, 10, 2, 128},
		{"hits get little room for garbage", 128, 136, 2, 152},
		{"connections, which are costly to scan, get more", 128, 250, 90, 430},
		{"a tiny max_memory still leaves room", 1, 10, 2, 14},
	} {
		if got := memoryLimit(c.maxMemory*mebibyte, usage{c.needed * mebibyte, c.scanned * mebibyte}); got != c.want*mebibyte {
			t.Errorf("%s: %d MiB, want %d", c.name, got/mebibyte, c.want)
		}
	}
}

func TestUsageTellsHitsFromPointers(t *testing.T) {
	const size = 64 * mebibyte
	hits := make([]byte, size)
	runtime.GC()
	if u := readUsage(); u.needed < size || u.scanned <= 0 || u.scanned >= size {
		t.Errorf("with %d bytes that hold no pointers: %+v", len(hits), u)
	}
	runtime.KeepAlive(hits)
}
