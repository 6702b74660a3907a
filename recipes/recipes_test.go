package recipes_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/recipes"
)

// commentedSetting is the "# " before a line of YAML that a recipe offers but leaves off.
var commentedSetting = regexp.MustCompile(`(?m)^( *)# (- name: |  [a-z_]+: |[a-z_]+: [\[{])`)

func TestRecipesAreValidWithAndWithoutTheirSuggestions(t *testing.T) {
	for _, name := range recipes.Names() {
		recipe, err := recipes.Read(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := configfile.Parse(name, recipe); err != nil {
			t.Error(err)
		}
		file, err := configfile.Parse(name, commentedSetting.ReplaceAll(recipe, []byte("$1$2")))
		if err != nil {
			t.Errorf("with its suggestions: %v", err)
		} else if len(file.Guard.TrustedProxies) == 0 {
			t.Errorf("%s does not suggest trusted_proxies", name)
		}
	}
}

func TestEveryFileIsListed(t *testing.T) {
	files, _ := filepath.Glob("*.yaml")
	if len(files) != len(recipes.Names()) {
		t.Errorf("the files are %v, but the names are %v", files, recipes.Names())
	}
}

func TestUnknownNameListsTheKnown(t *testing.T) {
	if _, err := recipes.Read("drupal"); err == nil || !strings.Contains(err.Error(), "wordpress") {
		t.Errorf("got %v, want an error that lists the recipes", err)
	}
}
