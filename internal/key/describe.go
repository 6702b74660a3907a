package key

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
)

// Describe puts the request's keys into words, one string for each. It reads
// back the very keys that FromRequest makes.
func (b *Builder) Describe(src *Source) []string {
	var keys List
	if err := b.FromRequest(&keys, src); err != nil {
		return []string{err.Error()}
	}
	parts := b.parts()
	var described []string
	for i := range keys.Len() {
		rest := keys.At(i)
		var words []string
		for _, part := range parts {
			size := len(rest)
			if len(parts) > 1 {
				length, n := binary.Uvarint(rest)
				size, rest = int(length), rest[n:]
			} else if part.Kind == Text {
				size = sha256.Size
			}
			words, rest = append(words, describe(part, rest[:size])), rest[size:]
		}
		if len(rest) > 0 {
			words = append(words, fmt.Sprintf("ip %s (the text is short)", rest))
		}
		described = append(described, strings.Join(words, " + "))
	}
	return described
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
