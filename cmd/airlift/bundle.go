package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/bundlebuild"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/view"
)

const trustUsage = "the public key that must have signed the bundle, NAME.pub"

func newBundle() *cobra.Command {
	return cli.Group("bundle", "Build and check the signed file that holds all that hosts need",
		newKeygen(), newLock(), newBuild(), newVerify(), newInspect(), newShow(), newExtract())
}

func newKeygen() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "keygen --out NAME",
		Short:   "Make a signing key, NAME, and its public key, NAME.pub",
		Example: cli.Examples("airlift bundle keygen --out site"),
		Args:    cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, path := range []string{out, out + ".pub"} {
				_, err := os.Lstat(path)
				if err == nil {
					return fmt.Errorf("%s exists, and a key is never overwritten; choose another name", path)
				}
				if !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			private, public, err := bundle.GenerateKey()
			if err != nil {
				return err
			}
			if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
				return err
			}
			if err := atomicfile.Create(out, 0o600, private); err != nil {
				return err
			}
			if err := atomicfile.Create(out+".pub", 0o644, public); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "wrote %s (keep it secret) and %[1]s.pub (give it to the daemon)\n", out)
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the path of the signing key")
	cli.RequireFlags(cmd, "out")
	return cmd
}

func openBundle(path, trustFile string) (*bundle.Bundle, error) {
	key, err := os.ReadFile(trustFile)
	if err != nil {
		return nil, err
	}
	return bundle.Open(path, key)
}

func newVerify() *cobra.Command {
	var trust string
	cmd := &cobra.Command{
		Use:     "verify FILE --trust NAME.pub",
		Short:   "Check a bundle's signature and every layer",
		Example: cli.Examples("airlift bundle verify bundle.tar --trust site.pub"),
		Args:    cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := openBundle(args[0], trust)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is signed by %s, and all of its layers are whole\n", args[0], trust)
			return b.Close()
		},
	}
	cmd.Flags().StringVar(&trust, "trust", "", trustUsage)
	cli.RequireFlags(cmd, "trust")
	return cmd
}

func newInspect() *cobra.Command {
	var trust string
	cmd := &cobra.Command{
		Use:     "inspect FILE",
		Short:   "List a bundle's components; with --trust, verify it first",
		Example: cli.Examples("airlift bundle inspect bundle.tar"),
		Args:    cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if trust != "" {
				b, err := openBundle(args[0], trust)
				if err != nil {
					return err
				}
				defer b.Close()
			}
			manifest, err := bundle.Inspect(args[0])
			if err != nil {
				return err
			}
			table := view.Table{Headings: []string{"COMPONENT", "VERSION", "PLATFORM", "SIZE", "DIGEST"}}
			for _, c := range manifest.Components {
				if c.Default {
					c.Version += " (default)"
				}
				table.Rows = append(table.Rows, []string{c.Name, c.Version, c.Platform(), view.Size(c.Size), c.Digest})
			}
			return cli.WriteTable(cmd.OutOrStdout(), table)
		},
	}
	cmd.Flags().StringVar(&trust, "trust", "", trustUsage)
	return cmd
}

func newShow() *cobra.Command {
	var trust string
	documents := map[string]string{
		"sbom":     bundlebuild.SBOMName,
		"licenses": bundlebuild.LicensesName,
		"lock":     bundlebuild.LockName,
	}
	cmd := &cobra.Command{
		Use:     "show FILE sbom|licenses|lock --trust NAME.pub",
		Short:   "Print a bundle's CycloneDX bill of materials, its licences, or the lock that it was built from",
		Example: "  airlift bundle show bundle.tar sbom --trust site.pub >sbom.cdx.json",
		Args:    cli.Arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, ok := documents[args[1]]
			if !ok {
				return fmt.Errorf("%q is not sbom, licenses or lock", args[1])
			}
			b, err := openBundle(args[0], trust)
			if err != nil {
				return err
			}
			defer b.Close()
			content, err := b.Document(name)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(content)
			return err
		},
	}
	cmd.Flags().StringVar(&trust, "trust", "", trustUsage)
	cli.RequireFlags(cmd, "trust")
	return cmd
}

func newExtract() *cobra.Command {
	var trust, out string
	cmd := &cobra.Command{
		Use:     "extract FILE COMPONENT[@VERSION] --trust NAME.pub --out DIR",
		Short:   "Unpack one component for use on this machine",
		Example: "  airlift bundle extract bundle.tar etcd-tools --trust site.pub --out tools   # gives tools/bin/etcdctl",
		Args:    cli.Arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := openBundle(args[0], trust)
			if err != nil {
				return err
			}
			defer b.Close()
			name, version, _ := strings.Cut(args[1], "@")
			layer, err := b.Layer(name, version, runtime.GOARCH)
			if err != nil {
				return err
			}
			if err := os.MkdirAll(out, 0o755); err != nil {
				return err
			}
			tar := exec.CommandContext(cmd.Context(), "tar", "-xzmf", "-", "--no-same-owner", "--exclude=.sha256sums")
			tar.Dir = out
			tar.Stdin = layer.Reader()
			tar.Stderr = cmd.ErrOrStderr()
			if err := tar.Run(); err != nil {
				return fmt.Errorf("tar: %w", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "unpacked %s %s into %s\n", layer.Name, layer.Version, out)
			return nil
		},
	}
	cmd.Flags().StringVar(&trust, "trust", "", trustUsage)
	cmd.Flags().StringVar(&out, "out", "", "the directory to unpack into")
	cli.RequireFlags(cmd, "trust", "out")
	return cmd
}
