package redis

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/slowmode/slowmode/store"
)

const formatKey = "slowmode:format"

// tags put the rows in 16 evenly spaced Cluster slots: enough to share them among
// the masters, and few enough for a batch to need few scripts.
var tags = [...]string{"ma", "qp", "dj", "wz", "lg", "pv", "uh", "iy", "ly", "ph", "uv", "yc", "rz", "qn", "dt", "ha"}

func tagOf(key store.Key) int { return int(key % store.Key(len(tags))) }

func rowName(key store.Key) string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], uint64(key))
	name := append(make([]byte, 0, 32), "slowmode:{"...)
	name = append(append(name, tags[tagOf(key)]...), "}:"...)
	return string(hex.AppendEncode(name, id[:]))
}

var leaseNames = func() (names [len(tags)]string) {
	for i, tag := range tags {
		names[i] = "slowmode:{" + tag + "}:leases"
	}
	return names
}()

// group is the rows of an update that one script can reach.
type group struct {
	id       int   // in a Cluster, the rows' tag
	places   []int // in the update's keys
	editTime int64 // its server's time, in microseconds, when edit last ran
	timed    bool  // false if that was this machine's time, for want of a reading
}

// group returns at least one group, in the order of their ids.
func (s *redisStore) group(keys []store.Key) []group {
	if !s.sharded || len(keys) == 0 {
		places := make([]int, len(keys))
		for i := range places {
			places[i] = i
		}
		return []group{{places: places}}
	}
	groups := make([]group, len(tags))
	for i, key := range keys {
		id := tagOf(key)
		groups[id].id, groups[id].places = id, append(groups[id].places, i)
	}
	return slices.DeleteFunc(groups, func(g group) bool { return g.places == nil })
}

// A row is stored as its expiry, in eight bytes, and then its value.
const headerSize = 8

func encode(row store.Row) []byte {
	if len(row.Value) == 0 {
		return nil
	}
	stored := make([]byte, 0, headerSize+len(row.Value))
	return append(binary.BigEndian.AppendUint64(stored, uint64(row.Expires)), row.Value...)
}

// decode returns the zero Row for one that is absent or expired.
func decode(stored []byte, now time.Time) store.Row {
	if len(stored) <= headerSize {
		return store.Row{}
	}
	row := store.Row{Value: slices.Clip(stored[headerSize:]), Expires: int64(binary.BigEndian.Uint64(stored))}
	if expired(row, now) {
		return store.Row{}
	}
	return row
}

func expired(row store.Row, now time.Time) bool {
	return row.Expires != 0 && row.Expires <= now.UnixMilli()
}
