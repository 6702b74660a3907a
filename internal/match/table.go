package match

// fewKeys is how many keys are quicker to compare than to hash.
const fewKeys = 8

// A table is a map from strings that is quick for the few keys of a usual
// configuration, and quick to miss. The zero value is empty and ready.
type table[V any] struct {
	few     []entry[V]   // the first keys
	many    map[string]V // all of them, once there are more
	lengths uint64       // a bit for the length of each key, modulo 64
	longest int
}

type entry[V any] struct {
	key   string
	value V
}

// put adds a key, unless it is there already.
func (t *table[V]) put(key string, value V) {
	if _, ok := t.get(key); ok {
		return
	}
	t.lengths |= 1 << (len(key) & 63)
	t.longest = max(t.longest, len(key))
	if len(t.few) < fewKeys {
		t.few = append(t.few, entry[V]{key, value})
		return
	}
	if t.many == nil {
		t.many = map[string]V{}
		for _, e := range t.few {
			t.many[e.key] = e.value
		}
	}
	t.many[key] = value
}

func (t *table[V]) isEmpty() bool { return t.lengths == 0 }

// hasLength reports whether a key of n bytes could be in the table.
func (t *table[V]) hasLength(n int) bool { return t.lengths&(1<<(n&63)) != 0 }

func (t *table[V]) get(key string) (V, bool) { return lookUp(t, key) }

func (t *table[V]) getBytes(key []byte) (V, bool) { return lookUp(t, key) }

func lookUp[V any, K string | []byte](t *table[V], key K) (value V, ok bool) {
	if !t.hasLength(len(key)) {
		return value, false
	}
	if t.many != nil {
		value, ok = t.many[string(key)]
		return value, ok
	}
	for i := range t.few {
		if t.few[i].key == string(key) {
			return t.few[i].value, true
		}
	}
	return value, false
}
