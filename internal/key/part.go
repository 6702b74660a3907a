package key

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Kind is the sort of thing that a key part reads.
type Kind uint8

// The kinds of part. Field, Header, Cookie and Text need a name.
const (
	IP Kind = iota
	Network
	User
	Field
	Header
	Cookie
	Text
	Path
	All
)

var kindNames = []string{"ip", "network", "user", "field", "header", "cookie", "text", "path", "all"}

func (k Kind) String() string { return kindNames[k] }

func (k Kind) named() bool { return k == Field || k == Header || k == Cookie || k == Text }

// Part is one entry of a rule's "by".
type Part struct {
	Kind Kind
	Name string
}

// ParsePart reads a part such as "ip" or "field:email".
func ParsePart(text string) (Part, error) {
	word, name, hasName := strings.Cut(text, ":")
	i := slices.Index(kindNames, strings.ToLower(strings.TrimSpace(word)))
	if i < 0 {
		return Part{}, fmt.Errorf("%q is not a key part; use ip, network, user, path, all, field:NAME, header:NAME, cookie:NAME or text:NAME, or a list of them like [ip, field:email]", text)
	}
	p := Part{Kind(i), strings.TrimSpace(name)}
	switch {
	case !p.Kind.named() && hasName:
		return Part{}, fmt.Errorf("%q: %s takes no name; write just %[2]s", text, p.Kind)
	case p.Kind.named() && p.Name == "":
		return Part{}, fmt.Errorf("%q needs a name; write %s:NAME", text, p.Kind)
	case strings.Contains(p.Name, ","):
		return Part{}, fmt.Errorf("%q names several parts; write them as a list, like [field:email, ip]", text)
	case p.Kind == Header && !httpguts.ValidHeaderFieldName(p.Name),
		p.Kind == Cookie && strings.ContainsAny(p.Name, "=;"):
		return Part{}, fmt.Errorf("%q: no %s can have that name; give the name alone, without a value", text, p.Kind)
	}
	return p, nil
}

func (p Part) String() string {
	if p.Kind.named() {
		return p.Kind.String() + ":" + p.Name
	}
	return p.Kind.String()
}
