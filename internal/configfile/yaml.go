package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file's shape. Real files stay far below them; they keep the
// time and memory spent on a broken one small.
const (
	maxTokens    = 100_000 // keys, values and signs: several thousand rules
	maxKeyLength = 200
	maxValues    = 200_000 // with every alias written out
	maxKeys      = 1000    // in one map
	maxNesting   = 32      // of brackets
	maxIndent    = 200
)

type kind int

const (
	empty kind = iota
	scalar
	list
	mapping
)

// node is a YAML value with aliases and merges resolved. Scalars stay text,
// so that "no" is Norwegian where a language is wanted.
type node struct {
	kind  kind
	line  int
	text  string
	items []*node
	pairs []pair
	size  int // values in and under this one, a long text counting for several
}

type pair struct {
	key   string
	line  int
	value *node
}

// The brackets of ${NAME}, {seconds}, /{id} and [::1]:80 are text, but YAML
// would read some as a map or a list. They pass the parser as noncharacters.
var (
	textBrackets = regexp.MustCompile(`\$\{[^{}\n]*\}|\{seconds\}|/\{[\w.$]+\}|\[[[:xdigit:]:]+\]:\d`)
	hideBrackets = strings.NewReplacer("{", "\uFDD0", "}", "\uFDD1", "[", "\uFDD2", "]", "\uFDD3")
	showBrackets = strings.NewReplacer("\uFDD0", "{", "\uFDD1", "}", "\uFDD2", "[", "\uFDD3", "]")
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// Web pages and input methods put other spaces where YAML wants plain ones.
	lineStart   = regexp.MustCompile(`(?m)^[-\pZ]*(\w+:\pZ+)?`)
	plainSpaces = strings.NewReplacer("\u00A0", " ", "\u3000", " ")
	// quotation finds what the parser's messages quote of the source.
	quotation = regexp.MustCompile(`\s*("[^"]{3,}"|: .*$)`)
)

// parseYAML returns the file's one document, or why it cannot be read at all.
func parseYAML(data []byte) (*node, *Mistake) {
	text, mistake := decode(data)
	if mistake != nil {
		return nil, mistake
	}
	tokens := lexer.Tokenize(textBrackets.ReplaceAllStringFunc(text, hideBrackets.Replace))
	if mistake := checkShape(tokens); mistake != nil {
		return nil, mistake
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxMistake(err)
	}
	b := builder{anchors: map[string]*node{}}
	root := &node{line: 1}
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.kind != empty {
			return nil, &Mistake{Line: lineOf(doc.Body), Problem: `a second YAML document starts here; remove the "---" above it`}
		}
		root = b.build(doc.Body)
	}
	return root, b.mistake
}

func decode(data []byte) (string, *Mistake) {
	if len(data) > maxFileSize {
		return "", &Mistake{Problem: "the file is larger than 1 MiB, the most that is read; check that it is the right file"}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return "", &Mistake{Problem: "the file cannot be decoded; save it as UTF-8"}
	}
	text := lineEnds.Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", &Mistake{Line: i + 1, Problem: "this line is not UTF-8 text; save the file as UTF-8"}
		}
	}
	return lineStart.ReplaceAllStringFunc(text, plainSpaces.Replace), nil
}

// checkShape refuses what would take the parser more than linear time.
func checkShape(tokens token.Tokens) *Mistake {
	if len(tokens) > maxTokens {
		return &Mistake{Problem: fmt.Sprintf("the file has more than %d keys, values and signs; use fewer, or check that it is the right file", maxTokens)}
	}
	depth := 0
	var keys [maxIndent + 1]int // by column, in the map that is open there
	for _, t := range tokens {
		column := 0
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		case token.SequenceEntryType, token.MappingKeyType:
			column = t.Position.Column
		case token.MappingValueType:
			key := cmp.Or(t.Prev, t)
			if column = key.Position.Column; len(key.Value) > maxKeyLength {
				return &Mistake{Line: t.Position.Line, Problem: `a long text stands where a key should; put quotes around a value that holds ": "`}
			}
		default:
		}
		if depth > maxNesting || depth == 0 && column > maxIndent {
			return &Mistake{Line: t.Position.Line, Problem: "values are nested deeper than any setting is; check the brackets and the indentation"}
		}
		if depth == 0 && column > 0 {
			clear(keys[column+1:])
			if t.Type == token.MappingValueType {
				keys[column]++
			}
			if keys[column] > maxKeys {
				return &Mistake{Line: t.Position.Line, Problem: fmt.Sprintf("more than %d keys in one map; check that this is the right file", maxKeys)}
			}
		}
	}
	return nil
}

// syntaxMistake keeps the parser's line and reason, but none of the source,
// which may be a secret.
func syntaxMistake(err error) *Mistake {
	var syntax yaml.Error
	if !errors.As(err, &syntax) || syntax.GetToken() == nil {
		return &Mistake{Problem: "the file is not valid YAML"}
	}
	return &Mistake{
		Line: syntax.GetToken().Position.Line,
		Problem: fmt.Sprintf(`not valid YAML (%s); indent with spaces, and put quotes around a value that holds ": " or starts with a sign such as [ { * @ %%`,
			quotation.ReplaceAllString(syntax.GetMessage(), "")),
	}
}

func lineOf(n ast.Node) int {
	if t := n.GetToken(); t != nil {
		return t.Position.Line
	}
	return 0
}

// builder turns the parser's tree into nodes and keeps the first mistake.
type builder struct {
	anchors map[string]*node
	mistake *Mistake
}

func (b *builder) fail(line int, problem string) {
	if b.mistake == nil {
		b.mistake = &Mistake{Line: line, Problem: problem}
	}
}

func (b *builder) build(source ast.Node) *node {
	if source == nil || b.mistake != nil {
		return &node{}
	}
	n := &node{line: lineOf(source), size: 1}
	switch source := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = b.build(source.Value)
		b.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if target := b.anchors[source.Value.GetToken().Value]; target != nil {
			return target
		}
		b.fail(n.line, `a value that starts with "*" refers to an anchor, and none above has that name; put quotes around the value`)
	case *ast.TagNode:
		if !strings.HasPrefix(source.Start.Value, "!!") {
			b.fail(n.line, `a value that starts with "!" is a YAML tag; put quotes around the value`)
		}
		return b.build(source.Value)
	case *ast.MappingKeyNode:
		return b.build(source.Value)
	case *ast.LiteralNode:
		return b.build(source.Value)
	case *ast.SequenceNode:
		n.kind = list
		for _, value := range source.Values {
			item := b.build(value)
			n.items = append(n.items, item)
			n.size += item.size
		}
	case ast.MapNode:
		b.buildMap(n, source)
	default:
		n.kind, n.text = scalar, showBrackets.Replace(source.GetToken().Value)
		n.size += len(n.text) / 64
	}
	if n.size > maxValues {
		b.fail(n.line, fmt.Sprintf("with its aliases written out the file has more than %d values; use fewer", maxValues))
	}
	return n
}

func (b *builder) buildMap(n *node, source ast.MapNode) {
	n.kind = mapping
	var merged []pair
	for entries := source.MapRange(); entries.Next() && n.size <= maxValues; {
		value := b.build(entries.Value())
		n.size += value.size
		if !entries.Key().IsMergeKey() {
			n.pairs = append(n.pairs, pair{b.build(entries.Key()).text, lineOf(entries.Key()), value})
			continue
		}
		bases := value.items
		if value.kind != list {
			bases = []*node{value}
		}
		for _, base := range bases {
			if base.kind != mapping {
				b.fail(lineOf(entries.Key()), `"<<" merges maps only; give it the alias of a map, such as *defaults`)
			}
			merged = append(merged, base.pairs...)
		}
	}
	if len(n.pairs)+len(merged) > maxKeys {
		b.fail(n.line, fmt.Sprintf("more than %d keys in one map; check that this is the right file", maxKeys))
		return
	}
	for _, p := range merged {
		if !slices.ContainsFunc(n.pairs, func(own pair) bool { return own.key == p.key }) {
			n.pairs = append(n.pairs, p)
		}
	}
}
