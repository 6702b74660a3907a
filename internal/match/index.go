package match

import "slices"

// A place holds the routes that share a path.
type place struct {
	path    pathGlob
	certain bool // reaching it in the tree proves that the path matches
	routes  []*route

	anchored map[fact][]*route // by a literal field value that they require
	loose    []*route          // the others

	// A POST with an unread body could still match any anchored route, except
	// for those that also ask for a host or a header.
	pending []Match
	picky   []*route
}

// add takes routes in the order of their rules.
func (p *place) add(r *route, anchor fact) {
	p.routes = append(p.routes, r)
	if anchor == noFact {
		p.loose = append(p.loose, r)
		return
	}
	p.anchored[anchor] = append(p.anchored[anchor], r)
	switch {
	case r.queryOnly:
	case r.host != nil || slices.ContainsFunc(r.terms, func(t term) bool { return t.header }):
		p.picky = append(p.picky, r)
	default:
		p.pending = addMatch(p.pending, Match{Rule: r.rule, NeedsBody: true})
	}
}

// A node is a step in the tree of path segments, which ends at a path's first **.
type node struct {
	literal  table[*node]
	wildcard *node
	end      []*place     // for paths that end here
	rest     []*place     // for paths that go on with **,
	later    table[*node] // unless a literal segment follows: then in the rest of that segment's node
}

// place returns the place for path below n, adding it if it is new.
func (n *node) place(path pathGlob) *place {
	list, certain := &n.end, true
	for i, segment := range path {
		if segment == nil {
			for _, after := range slices.Backward(path[i:]) {
				if after.isLiteral() {
					n = literalChild(&n.later, after)
					break
				}
			}
			list, certain = &n.rest, certain && i == len(path)-1
			break
		}
		n = n.child(segment)
		list, certain = &n.end, certain && (segment.isLiteral() || segment.isAny())
	}
	for _, p := range *list {
		if slices.EqualFunc(p.path, path, glob.equal) {
			return p
		}
	}
	p := &place{path: path, certain: certain, anchored: map[fact][]*route{}}
	*list = append(*list, p)
	return p
}

func (n *node) child(segment glob) *node {
	if segment.isLiteral() {
		return literalChild(&n.literal, segment)
	}
	if n.wildcard == nil {
		n.wildcard = &node{}
	}
	return n.wildcard
}

func literalChild(children *table[*node], segment glob) *node {
	child, ok := children.getBytes(segment[0])
	if !ok {
		child = &node{}
		children.put(string(segment[0]), child)
	}
	return child
}

// find appends the places that match path, of which rest is not yet walked.
func (n *node) find(found []*place, path, rest []byte) []*place {
	for {
		found = appendMatching(found, n.rest, path)
		if len(rest) == 0 {
			return appendMatching(found, n.end, path)
		}
		if !n.later.isEmpty() {
			found = n.findLater(found, path, rest)
		}
		var segment []byte
		segment, rest = cutSegment(rest)
		if n.wildcard != nil {
			found = n.wildcard.find(found, path, rest)
		}
		if n, _ = n.literal.getBytes(segment); n == nil {
			return found
		}
	}
}

// findLater tries each place once, however often its segment recurs in the path.
func (n *node) findLater(found []*place, path, rest []byte) []*place {
	tried := make([]*node, 0, 8)
	for len(rest) > 0 {
		var segment []byte
		segment, rest = cutSegment(rest)
		if child, ok := n.later.getBytes(segment); ok && !slices.Contains(tried, child) {
			tried = append(tried, child)
			found = appendMatching(found, child.rest, path)
		}
	}
	return found
}

func appendMatching(found, places []*place, path []byte) []*place {
	for _, p := range places {
		if !slices.Contains(found, p) && (p.certain || p.path.matches(path)) {
			found = append(found, p)
		}
	}
	return found
}
