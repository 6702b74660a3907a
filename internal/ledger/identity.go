package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/slowmode/slowmode/store"
)

// format is the version of what the ledger writes in rows.
const format = 1

// identity is about the row that makes a namespace. Its value is the format,
// the secret that keys are hashed with, and an epoch that changes whenever an
// instance finds the row gone and writes it anew.
type identity struct {
	key   store.Key
	epoch uint64 // 0 before the first meeting
	lost  bool   // the epoch has changed, and the table is yet to be written back
}

const identitySize = 1 + secretSize + 8

// NamedKey returns the key of a row that every instance must find by name.
func NamedKey(namespace, name string) store.Key {
	sum := sha256.Sum256([]byte("slowmode\x00" + name + "\x00" + namespace))
	return store.Key(binary.BigEndian.Uint64(sum[:]))
}

// meet reads the identity row, or writes it if there is none, and sets the
// ledger's clock. With mustWrite it also proves that the store takes writes.
func (k *link) meet(ctx context.Context, mustWrite bool) error {
	l := k.ledger
	keys := []store.Key{k.identity.key}
	if mustWrite {
		keys = append(keys, k.identity.key+1)
	}
	var value []byte
	var offset int64
	err := k.store.Update(ctx, keys, func(now time.Time, rows []store.Row) {
		offset = now.UnixMilli() - l.tick()
		if len(rows[0].Value) == 0 {
			rows[0].Value = binary.BigEndian.AppendUint64(append([]byte{format}, l.Secret()...), rand.Uint64()|1)
		}
		value = append(value[:0], rows[0].Value...)
		if mustWrite {
			rows[1] = store.Row{Value: binary.BigEndian.AppendUint64(nil, rand.Uint64()), Expires: now.Add(time.Minute).UnixMilli()}
		}
	})
	switch {
	case err != nil:
		return err
	case value[0] != format || len(value) != identitySize:
		return fmt.Errorf("its hits are in format %d, and this release of slowmode reads format %d; upgrade slowmode", value[0], format)
	}
	l.offset.Store(offset)
	epoch := binary.BigEndian.Uint64(value[1+secretSize:])
	if epoch != k.identity.epoch {
		k.identity.lost, k.identity.epoch = k.identity.epoch != 0, epoch
		l.secret.Store((*[secretSize]byte)(value[1:]))
	}
	return nil
}
