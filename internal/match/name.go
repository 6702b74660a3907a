package match

import "bytes"

// FieldName returns the one spelling of all the names that an app may read as
// this one. It is PHP's reading (no leading spaces, cut at NUL, "_" for "." and
// space) without letter case, and with a[b] and a[0][b] the same as a.b.
func FieldName(name string) string {
	base, keys := splitName([]byte(name))
	canonical := appendKey(nil, base)
	for key, rest, ok := cutKey(keys); ok; key, rest, ok = cutKey(rest) {
		canonical = appendKey(canonical, key)
	}
	return string(canonical)
}

// splitName splits a[b][c] into a and [b][c].
func splitName(name []byte) (base, keys []byte) {
	for len(name) > 0 && name[0] == ' ' {
		name = name[1:]
	}
	if end := bytes.IndexByte(name, 0); end >= 0 {
		name = name[:end]
	}
	if open := bytes.IndexByte(name, '['); open >= 0 && bytes.IndexByte(name[open:], ']') >= 0 {
		return name[:open], name[open:]
	}
	return name, nil
}

// cutKey splits [b][c] into b and [c]. Like PHP, it stops at anything else.
func cutKey(keys []byte) (key, rest []byte, ok bool) {
	if len(keys) == 0 || keys[0] != '[' {
		return nil, nil, false
	}
	return bytes.Cut(keys[1:], []byte("]"))
}

// appendKey extends a canonical name by one level. The index of a list adds nothing.
func appendKey(name, key []byte) []byte {
	if len(name) > 0 {
		if isIndex(key) {
			return name
		}
		name = append(name, '_')
	}
	start := len(name)
	name = appendFolded(name, key)
	for i := start; i < len(name); i++ {
		if c := name[i]; c == '.' || c == ' ' || c == '[' {
			name[i] = '_'
		}
	}
	return name
}

func isIndex(key []byte) bool {
	for _, c := range key {
		if (c < '0' || c > '9') && c > ' ' {
			return false
		}
	}
	return true
}

// headerName spells a header's name as CGI does, where X-A, X_A and X.A are one.
func headerName(name string) string { return string(appendHeaderName(nil, name)) }

func appendHeaderName(dst []byte, name string) []byte {
	for i := range len(name) {
		c := name[i]
		if 'A' <= c && c <= 'Z' {
			c |= 0x20
		} else if c == '-' || c == '.' {
			c = '_'
		}
		dst = append(dst, c)
	}
	return dst
}
