// Package recipes holds the starting files that "slowmode init" writes.
package recipes

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the recipes, the default first.
func Names() []string {
	return []string{"general", "board", "todo", "wordpress", "dokuwiki"}
}

// Read returns a recipe's text. The error for an unknown name lists the known ones.
func Read(name string) ([]byte, error) {
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("no recipe is named %q; choose one of %s", name, strings.Join(Names(), ", "))
	}
	return files.ReadFile(name + ".yaml")
}
