package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slowmode/slowmode/recipes"
)

func newInitCommand() *cobra.Command {
	var path string
	names := strings.Join(recipes.Names(), ", ")
	cmd := &cobra.Command{
		Use:   "init [RECIPE]",
		Short: "Write a starting file",
		Long: `Init writes a commented slowmode.yaml, and never over an existing file.

Recipes: ` + names + `. The default is general.`,
		Example: `  slowmode init
  slowmode init wordpress`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: recipes.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := "general"
			if len(args) > 0 {
				name = strings.ToLower(args[0])
			}
			if !slices.Contains(recipes.Names(), name) {
				return fmt.Errorf("there is no recipe %q; choose one of %s", name, names)
			}
			if err := writeRecipe(name, path); err != nil {
				return err
			}
			next := "slowmode run"
			if cmd.Flags().Changed("config") {
				next += " --config " + path
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s from the %s recipe. Set upstream to your app's address, then start it with: %s\n", path, name, next)
			return err
		},
	}
	addConfigFlag(cmd, &path)
	return cmd
}

func writeRecipe(name, path string) error {
	recipe, err := recipes.Read(name)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was left as it is; move it away, or name another file with --config", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(recipe)
	return errors.Join(err, file.Close())
}
