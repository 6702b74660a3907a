// Package docs_test holds the manual to the product. It keeps no copy of a
// sample: each is read from its page.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

// page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	t      *testing.T
	name   string // relative to the root
	prose  string
	blocks []block
}

type block struct {
	language, text string
	line           int
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func readPage(t *testing.T, name string) page {
	t.Helper()
	text := readFile(t, filepath.Join(root, name))
	p := page{t: t, name: name, prose: fenced.ReplaceAllString(text, "")}
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		indent, language, body := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		body = strings.ReplaceAll("\n"+body, "\n"+indent, "\n")[1:]
		p.blocks = append(p.blocks, block{language, body, 1 + strings.Count(text[:at[0]], "\n")})
	}
	return p
}

// sample returns the first block of a language that holds a text.
func (p page) sample(language, holding string) string {
	p.t.Helper()
	for _, b := range p.blocks {
		if b.language == language && strings.Contains(b.text, holding) {
			return b.text
		}
	}
	p.t.Fatalf("%s has no %s block with %q", p.name, language, holding)
	return ""
}

// allPages returns every page that the project has.
func allPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, name := range glob(t, "*.md", "docs/*.md", "examples/*/*.md", "bench/*.md") {
		pages = append(pages, readPage(t, name))
	}
	return pages
}

// eachBlock checks every block of a language, of which there must be one.
func eachBlock(t *testing.T, language string, check func(text string) error) {
	t.Helper()
	found := false
	for _, p := range allPages(t) {
		for _, b := range p.blocks {
			if b.language != language {
				continue
			}
			found = true
			if err := check(b.text); err != nil {
				t.Errorf("%s:%d: %v", p.name, b.line, err)
			}
		}
	}
	if !found {
		t.Errorf("no page has a %s block", language)
	}
}

// glob returns the files that match, relative to the root.
func glob(t *testing.T, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(filepath.ToSlash(path), root+"/"))
		}
	}
	return names
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}
