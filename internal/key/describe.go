package key

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
)

// Describe puts the request's keys into words, one string for each.
func (b *Builder) Describe(src *Source) []string {
	var keys List
	if err := b.FromRequest(&keys, src); err != nil {
		return []string{err.Error()}
	}
	var described []string
	for i := range keys.Len() {
		described = append(described, b.Words(keys.At(i)))
	}
	return described
}

// Words puts a key that b made of a request into words.
func (b *Builder) Words(key []byte) string {
	parts := b.parts()
	var words []string
	for _, part := range parts {
		size := len(key)
		if len(parts) > 1 {
			length, n := binary.Uvarint(key)
			size, key = int(length), key[n:]
		} else if part.Kind == Text {
			size = sha256.Size
		}
		words, key = append(words, describe(part, key[:size])), key[size:]
	}
	if len(key) > 0 {
		words = append(words, fmt.Sprintf("ip %s (the text is short)", key))
	}
	return strings.Join(words, " + ")
}

func describe(part Part, v []byte) string {
	const shown = 6 // bytes of a digest
	switch {
	case part.Kind == All:
		return "all (one count for everybody)"
	case part.Kind == IP || part.Kind == Network:
		return fmt.Sprintf("%s %s", part, v)
	case part.Kind == Text:
		return fmt.Sprintf("%s with fingerprint %x", part, v[:shown])
	case v[0] != marker:
		return fmt.Sprintf("%s %q", part, v)
	case v[1] == tagAddress:
		return fmt.Sprintf("ip %s (no %s)", v[2:], part)
	case v[1] == tagDigest:
		return fmt.Sprintf("%s with fingerprint %x", part, v[2:2+shown])
	}
	return fmt.Sprintf("%s %q", part, v[2:])
}
