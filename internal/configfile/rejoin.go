package configfile

import "regexp"

// YAML takes some values apart at a colon or a comma that people mean as text.
// The setters here put them together again, in copies: an alias may share a node.

// withColons reads "field: email" and "2001:db8::", which are maps to YAML, as single values.
func withColons(set setter) setter {
	return func(field string, n *node) { set(field, rejoinColons(n)) }
}

func rejoinColons(n *node) *node {
	if len(n.pairs) == 1 {
		if p := n.pairs[0]; p.value.kind == scalar || p.value.kind == empty {
			return &node{kind: scalar, line: p.line, text: p.key + ":" + p.value.text}
		}
	}
	joined := *n
	joined.items = nil
	for _, item := range n.items {
		joined.items = append(joined.items, rejoinColons(item))
	}
	return &joined
}

var (
	methodsAlone = regexp.MustCompile(`^[A-Za-z,]{1,100}$`)
	methodFirst  = regexp.MustCompile(`^[A-Za-z]+(\s|$)`)
)

// withMethodLists reads "[POST,PUT /a]", which has two items to YAML, as one pattern.
func withMethodLists(set setter) setter {
	return func(field string, n *node) {
		joined := *n
		joined.items = nil
		for _, item := range n.items {
			last := len(joined.items) - 1
			if last >= 0 && joined.items[last].line == item.line && methodsAlone.MatchString(joined.items[last].text) && methodFirst.MatchString(item.text) {
				joined.items[last] = &node{kind: scalar, line: item.line, text: joined.items[last].text + "," + item.text}
				continue
			}
			joined.items = append(joined.items, item)
		}
		set(field, &joined)
	}
}
