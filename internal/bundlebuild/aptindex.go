package bundlebuild

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// aptIndex is a private apt with one archive's lists and nothing installed. It needs no root.
type aptIndex struct{ dir string }

// create leaves the set-up to mmdebstrap, which knows each distribution's mirrors and keys.
func (x aptIndex) create(ctx context.Context, arch string, a archive) error {
	args := []string{
		"--variant=extract",
		"--mode=chrootless",
		"--skip=cleanup",
		"--architectures=" + arch,
		"--components=" + strings.Join(a.components(), ","),
		// Ubuntu otherwise picks updates by the machine's id.
		`--aptopt=APT::Get::Always-Include-Phased-Updates "true"`,
		`--setup-hook=cp "$MMDEBSTRAP_APT_CONFIG" apt.conf`,
	}
	if a.Keyring != "" {
		// An empty directory takes the place of the machine's own keys.
		noKeys := filepath.Join(x.dir, "keys")
		if _, err := os.Stat(a.Keyring); err != nil {
			return err
		}
		if err := os.Mkdir(noKeys, 0o755); err != nil {
			return err
		}
		args = append(args, "--keyring="+a.Keyring, "--keyring="+noKeys)
	}
	args = append(args, a.Suite, filepath.Join(x.dir, "root"))
	args = append(args, a.sources()...)
	_, err := run(ctx, x.dir, nil, "mmdebstrap", args...)
	return err
}

func (x aptIndex) run(ctx context.Context, dir, program string, args ...string) (string, error) {
	return run(ctx, dir, []string{"APT_CONFIG=" + filepath.Join(x.dir, "apt.conf")}, program, args...)
}

// closure names the packages and all that they need, in order.
func (x aptIndex) closure(ctx context.Context, packages []string) ([]string, error) {
	args := append([]string{"install", "--simulate", "--quiet", "--no-install-recommends"}, packages...)
	plan, err := x.run(ctx, x.dir, "apt-get", args...)
	var names []string
	for line := range strings.Lines(plan) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "Inst" {
			names = append(names, words[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// show lists what the archive has of the named packages, which may be nothing.
func (x aptIndex) show(ctx context.Context, versions string, names []string) ([]input, error) {
	out, err := x.run(ctx, x.dir, "apt-cache", append([]string{"show", versions}, names...)...)
	if err != nil && !strings.Contains(err.Error(), "E: No packages found") {
		return nil, err
	}
	var served []input
	for stanza := range strings.SplitSeq(strings.TrimSpace(out), "\n\n") {
		served = append(served, input{
			Type:    typeDeb,
			Name:    field(stanza, "Package"),
			Version: field(stanza, "Version"),
			Digest:  sha256Prefix + field(stanza, "SHA256"),
		})
	}
	return served, nil
}

// download returns the files that it has put in dir.
func (x aptIndex) download(ctx context.Context, dir string, packages []input) (files []string, err error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	args := []string{"download", "-qq", "-o", "Acquire::Retries=3"}
	for _, p := range packages {
		args = append(args, p.Name+"="+p.Version)
	}
	if _, err := x.run(ctx, dir, "apt-get", args...); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		files = append(files, filepath.Join(dir, entry.Name()))
	}
	return files, err
}

// field returns the first line of a field of a control stanza.
func field(stanza, name string) string {
	for line := range strings.Lines(stanza) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
