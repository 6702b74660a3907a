package docs_test

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeSpan    = regexp.MustCompile("`[^`]+`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

type link struct{ file, anchor string }

// links returns where the page's relative links and images lead.
func (p page) links() (links []link) {
	for _, found := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, ""), -1) {
		switch file, anchor, _ := strings.Cut(found[1], "#"); {
		case file == "":
			links = append(links, link{p.name, anchor})
		case !strings.Contains(file, "://"):
			links = append(links, link{path.Join(path.Dir(p.name), file), anchor})
		}
	}
	return links
}

// anchors names the page's headings as GitHub does.
func (p page) anchors() (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	for _, p := range allPages(t) {
		for _, l := range p.links() {
			if _, err := os.Stat(path.Join(root, l.file)); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.name, l.file)
			} else if l.anchor != "" && !slices.Contains(readPage(t, l.file).anchors(), l.anchor) {
				t.Errorf("%s links to #%s in %s, which has no such heading", p.name, l.anchor, l.file)
			}
		}
	}
}

func TestReadmeLinksEveryPage(t *testing.T) {
	links := readPage(t, "README.md").links()
	for _, name := range glob(t, "docs/*.md") {
		if !slices.ContainsFunc(links, func(l link) bool { return l.file == name }) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
