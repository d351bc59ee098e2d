package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/bundlebuild"
	"airlift.example/airlift/internal/cli"
)

// recipeFlags are those that `bundle lock` and `bundle build` share.
type recipeFlags struct {
	recipe, lock, cacheDir string
	architectures          []string
}

func (f *recipeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.recipe, "recipe", "", "a recipe in place of the built-in one")
	cmd.Flags().StringVar(&f.lock, "lock", "", "the lock file (default NAME.lock beside the recipe NAME.yaml)")
	cmd.Flags().StringVar(&f.cacheDir, "cache-dir", "",
		"where downloads and built layers are kept (default ~/.cache/airlift/bundle)")
	cmd.Flags().StringSliceVar(&f.architectures, "architectures", nil,
		"amd64, arm64 or both, in place of the recipe's (default this machine's)")
}

func (f *recipeFlags) load(cmd *cobra.Command) (bundlebuild.Builder, bundlebuild.Recipe, error) {
	builder := bundlebuild.Builder{CacheDir: f.cacheDir, Progress: cmd.ErrOrStderr()}
	if f.cacheDir == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			return builder, bundlebuild.Recipe{}, fmt.Errorf("%w; give --cache-dir", err)
		}
		builder.CacheDir = filepath.Join(home, "airlift", "bundle")
	}
	recipe, err := bundlebuild.LoadRecipe(f.recipe)
	if len(f.architectures) > 0 {
		recipe.Architectures = f.architectures
	}
	return builder, recipe, err
}

func newLock() *cobra.Command {
	var flags recipeFlags
	cmd := &cobra.Command{
		Use:     "lock [--recipe FILE] [--lock FILE]",
		Short:   "Write the version and digest of all that a recipe takes today to its lock file; needs the internet",
		Example: cli.Examples("airlift bundle lock --recipe bundle.yaml"),
		Args:    cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			builder, recipe, err := flags.load(cmd)
			if err != nil {
				return err
			}
			path := cmp.Or(flags.lock, recipe.LockPath())
			if path == "" {
				return errors.New("the built-in lock cannot be rewritten; give --lock FILE, or --recipe FILE")
			}
			if filepath.Clean(path) == filepath.Clean(flags.recipe) {
				return fmt.Errorf("the lock would overwrite the recipe %s; give another --lock", path)
			}
			if err := builder.Lock(cmd.Context(), recipe, path); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "wrote", path)
			return nil
		},
	}
	flags.register(cmd)
	return cmd
}

func newBuild() *cobra.Command {
	var flags recipeFlags
	var keyFile, out string
	var refreshStale bool
	cmd := &cobra.Command{
		Use:     "build --key NAME --out FILE",
		Short:   "Build and sign a bundle from a recipe and its lock; needs the internet",
		Example: cli.Examples("airlift bundle build --key site --out bundle.tar"),
		Args:    cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, keyErr := os.ReadFile(keyFile)
			builder, recipe, recipeErr := flags.load(cmd)
			if err := errors.Join(keyErr, recipeErr); err != nil {
				return err
			}
			lock, err := bundlebuild.LoadLock(recipe, flags.lock)
			if err != nil {
				return err
			}
			builder.RefreshStale = refreshStale
			if err := builder.Build(cmd.Context(), recipe, lock, key, out); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "wrote", out)
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&keyFile, "key", "", "the signing key from keygen")
	cmd.Flags().StringVar(&out, "out", "", "the bundle to write")
	cmd.Flags().BoolVar(&refreshStale, "refresh-stale", false,
		"where the lock is stale, warn and take today's inputs; the lock file stays as it is")
	cli.RequireFlags(cmd, "key", "out")
	return cmd
}
