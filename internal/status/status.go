// Package status reads the lists of HTTP statuses for which a rule refunds.
package status

import (
	"fmt"
	"strconv"
	"strings"
)

// Set is a set of final statuses, 200 to 599. The zero value is empty.
type Set [10]uint64

// Refunds returns the statuses that a rule's list names, such as "409" and
// "4xx", and the mistakes in it by index. A nil list means none, except for a
// rule on text: what the app rejected may be sent again.
func Refunds(list []string, onText bool) (set Set, errs map[int]error) {
	if list == nil && onText {
		list = []string{"4xx", "5xx"}
	}
	for i, entry := range list {
		text := strings.ToLower(strings.TrimSpace(entry))
		count := 1
		if class, isClass := strings.CutSuffix(text, "xx"); isClass {
			text, count = class+"00", 100
		}
		first, err := strconv.Atoi(text)
		if err != nil || first < 200 || first > 599 {
			if errs == nil {
				errs = map[int]error{}
			}
			errs[i] = fmt.Errorf("%q is not a status from 200 to 599 or a class of them; write, for example, 409 or 4xx", entry)
			continue
		}
		for code := first; code < first+count; code++ {
			set[code/64] |= 1 << (code % 64)
		}
	}
	return set, errs
}

// Has reports whether code is in the set.
func (s *Set) Has(code int) bool {
	return uint(code/64) < uint(len(s)) && s[code/64]>>uint(code%64)&1 != 0
}
