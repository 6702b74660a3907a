package docs_test

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/testenv"
)

var (
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
	ruleKey  = regexp.MustCompile(`^(by|refund|mode|message|fields|min_text):`)
	namesApp = regexp.MustCompile(`(?m)^(upstream|forward_auth|listen):`)
	hasRules = regexp.MustCompile(`(?m)^rules:`)
)

func TestConfigurationsLoad(t *testing.T) {
	file := filepath.Join(t.TempDir(), "slowmode.yaml")
	eachBlock(t, "yaml", func(text string) error {
		for _, name := range variable.FindAllStringSubmatch(text, -1) {
			t.Setenv(name[1], "a-secret-that-is-long-enough-for-anything")
		}
		load := configfile.LoadRules // a fragment need not name an app, or files that exist
		switch {
		case strings.HasPrefix(strings.TrimSpace(text), "- "):
			text = "rules:\n" + text
		case ruleKey.MatchString(text):
			text = "rules:\n- name: sample\n  match: POST /\n  limit: 1 per 5s\n  " + strings.ReplaceAll(text, "\n", "\n  ")
		case namesApp.MatchString(text) && hasRules.MatchString(text):
			load = configfile.Load
		}
		testenv.WriteFile(t, file, text)
		_, err := load(file)
		return err
	})
}

func TestJSONParses(t *testing.T) {
	eachBlock(t, "json", func(text string) error { return json.Unmarshal([]byte(text), new(any)) })
}

func TestGoComesFromExamples(t *testing.T) {
	unspaced := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples []string
	for _, name := range glob(t, "example*_test.go", "*/example*_test.go", "store/*/example*_test.go", "examples/frameworks/*/main.go") {
		examples = append(examples, unspaced(readFile(t, filepath.Join(root, name))))
	}
	eachBlock(t, "go", func(text string) error {
		if !slices.ContainsFunc(examples, func(example string) bool { return strings.Contains(example, unspaced(text)) }) {
			return errors.New("this code is not part of any example_test.go, so nothing compiles it")
		}
		return nil
	})
}

// invocation finds slowmode's command and arguments at the start of a shell command.
var (
	invocation = regexp.MustCompile(`(?m)(?:^ *|^\$ |[|&;] |go run \./cmd/)(?:\w+=\S+ )*slowmode ([a-z]+)([^|&;#\n]*)`)
	flagName   = regexp.MustCompile(`[\s\[](--?[A-Za-z][\w-]*)`)
)

// shellText returns the page's shell blocks and code spans, a command to a line.
func (p page) shellText() string {
	var lines []string
	for _, span := range codeSpan.FindAllString(p.prose, -1) {
		lines = append(lines, strings.Trim(span, "`"))
	}
	for _, b := range p.blocks {
		if b.language == "sh" || b.language == "console" {
			lines = append(lines, strings.ReplaceAll(b.text, "\\\n", ""))
		}
	}
	return strings.Join(lines, "\n")
}

func TestCommandsAndFlagsExist(t *testing.T) {
	flagsOf := map[string][]string{}
	for _, p := range allPages(t) {
		for _, found := range invocation.FindAllStringSubmatch(p.shellText(), -1) {
			line, command, arguments := strings.TrimSpace(found[0]), found[1], found[2]
			if flagsOf[command] == nil {
				help, err := exec.Command(testenv.Binary(t), command, "--help").CombinedOutput()
				_, flags, listed := strings.Cut(string(help), "\nFlags:")
				if err != nil || !listed {
					t.Errorf("%s: %q: %s", p.name, line, help)
					continue
				}
				flagsOf[command] = flagNames(flags)
			}
			for _, flag := range flagNames(arguments) {
				if !slices.Contains(flagsOf[command], flag) {
					t.Errorf("%s: %q: %s has no flag %s", p.name, line, command, flag)
				}
			}
		}
	}
	if flagsOf["run"] == nil {
		t.Error(`no page shows "slowmode run"`)
	}
}

func flagNames(text string) (names []string) {
	for _, found := range flagName.FindAllStringSubmatch(text, -1) {
		names = append(names, found[1])
	}
	return names
}
