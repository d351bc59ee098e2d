package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/backup"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/backuptarget"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// recovery holds the flags of `airlift recover`.
type recovery struct {
	cli.Env
	stateDir, keyFile, snapshotDir string
	from, target, sshKey, stateID  string
	snapshotsOnly                  bool
}

func newRecover(env cli.Env) *cobra.Command {
	r := recovery{Env: env}
	cmd := &cobra.Command{
		Use:   "recover --target MANIFEST | --from FILE",
		Short: "Make a state directory from a backup, in place of one that was lost",
		Long: `Make a state directory from a backup, in place of one that was lost.

Put the lost daemon's key file in place first, and start the daemon afterwards.
From a BackupTarget this fetches the newest backup of the state, and all
snapshots. It changes nothing on the target, and never replaces a store.`,
		Example: cli.Examples(
			"airlift recover --target offsite.yaml",
			"airlift recover --from airlift-state.age",
			"airlift recover --target offsite.yaml --snapshots-only",
		),
		Args: cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.stateDir, "state-dir", cli.DefaultStateDir, "the daemon's state directory")
	flags.StringVar(&r.keyFile, "key-file", "", "the lost daemon's key file (default secret.key in the state directory)")
	flags.StringVar(&r.snapshotDir, "snapshot-dir", "", "where snapshots go (default snapshots in the state directory)")
	flags.StringVar(&r.from, "from", "", `a file from "airlift backup"`)
	flags.StringVar(&r.target, "target", "", "a manifest with the BackupTarget, and with its secret")
	flags.StringVar(&r.sshKey, "ssh-key", "", "the private key for an SFTP target")
	flags.StringVar(&r.stateID, "state", "", "the id of the backup on the target (default the newest)")
	flags.BoolVar(&r.snapshotsOnly, "snapshots-only", false,
		"fetch only the snapshots that are missing or damaged; the daemon may be running")
	cmd.MarkFlagsOneRequired("from", "target")
	cmd.MarkFlagsMutuallyExclusive("from", "target")
	cmd.MarkFlagsMutuallyExclusive("from", "state", "snapshots-only")
	return cmd
}

func (r recovery) run(ctx context.Context) error {
	passphrase, err := store.ReadPassphrase(cmp.Or(r.keyFile, filepath.Join(r.stateDir, "secret.key")))
	if err != nil {
		return fmt.Errorf("a recovery needs the lost daemon's key file: %w", err)
	}
	local := snapshot.Store{Dir: cmp.Or(r.snapshotDir, filepath.Join(r.stateDir, "snapshots")), Passphrase: passphrase}
	if r.from != "" {
		return r.fromFile(local)
	}
	location, err := r.openTarget(ctx)
	if err != nil {
		return err
	}
	defer location.Close()
	archive := backup.Archive{Location: location, Local: local}
	if !r.snapshotsOnly {
		if err := r.fetchState(ctx, archive); err != nil {
			return err
		}
	}
	if err := r.fetchSnapshots(ctx, archive); err != nil {
		return fmt.Errorf("%w; run this again with --snapshots-only to fetch the rest", err)
	}
	if !r.snapshotsOnly {
		fmt.Fprintln(r.Stdout, "now start the daemon")
	}
	return nil
}

func (r recovery) fromFile(keys snapshot.Store) error {
	file, err := r.Files.Open(r.from)
	if err != nil {
		return err
	}
	defer file.Close()
	database, err := backup.OpenState(keys, file)
	if err != nil {
		return fmt.Errorf("%s: %w", r.from, err)
	}
	if err := store.Import(r.stateDir, database); err != nil {
		return err
	}
	fmt.Fprintf(r.Stdout, "recovered the state into %s; now start the daemon\n", r.stateDir)
	return nil
}

func (r recovery) fetchState(ctx context.Context, archive backup.Archive) error {
	if err := store.CheckImport(r.stateDir); err != nil {
		return err
	}
	saved, err := archive.FindState(ctx, r.stateID)
	if err != nil {
		return err
	}
	err = archive.ReadState(ctx, saved, func(database io.Reader) error { return store.Import(r.stateDir, database) })
	if err != nil {
		return fmt.Errorf("%w; --state takes the id of an earlier backup, which is its file's name", err)
	}
	fmt.Fprintf(r.Stdout, "recovered the state of %s into %s\n", saved.Time().Format(time.RFC3339), r.stateDir)
	return nil
}

func (r recovery) fetchSnapshots(ctx context.Context, archive backup.Archive) error {
	fetched := 0
	err := archive.FetchSnapshots(ctx, func(about snapshot.Info, err error) {
		text := fmt.Sprintf("snapshot %s of %q from %s", about.ID, about.ClusterName, about.Time.Format(time.RFC3339))
		if err != nil {
			fmt.Fprintf(r.Stderr, "warning: left out %s: %s\n", text, cli.Printable(err.Error()))
			return
		}
		fetched++
		fmt.Fprintln(r.Stdout, "fetched", text)
	})
	if err == nil && fetched == 0 {
		fmt.Fprintln(r.Stdout, "fetched no snapshot")
	}
	return err
}

func (r recovery) openTarget(ctx context.Context) (backup.Location, error) {
	spec, err := r.readTarget()
	if err != nil {
		return nil, err
	}
	key := &machine.KeySpec{}
	if spec.SFTP != nil {
		if r.sshKey == "" {
			return nil, errors.New("an SFTP target needs --ssh-key")
		}
		key.PrivateKey, err = r.ReadInput(r.sshKey)
		if err != nil {
			return nil, err
		}
		if _, err := key.Signer(); errors.Is(err, machine.ErrLocked) {
			key.Passphrase, err = r.askPassphrase()
			if err != nil {
				return nil, err
			}
		}
	}
	location, err := spec.Open(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec, err)
	}
	return location, nil
}

func (r recovery) askPassphrase() (string, error) {
	if !r.Interactive {
		return "", fmt.Errorf("%s has a passphrase; run this at a terminal, which asks for it", r.sshKey)
	}
	fmt.Fprint(r.Stderr, "passphrase: ")
	defer fmt.Fprintln(r.Stderr)
	return r.ReadSecret()
}

func (r recovery) readTarget() (*backuptarget.Spec, error) {
	text, err := r.ReadInput(r.target)
	if err != nil {
		return nil, err
	}
	resources, err := manifest.Read(kinds.All().Kinds(), r.target, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	var specs []*backuptarget.Spec
	for _, found := range resources {
		if spec, isTarget := found.Spec.(*backuptarget.Spec); isTarget {
			specs = append(specs, spec)
		}
	}
	if len(specs) != 1 {
		return nil, fmt.Errorf("%s must hold one BackupTarget, and has %d", r.target, len(specs))
	}
	var problems resource.Problems
	specs[0].Validate(&problems)
	if len(problems) > 0 {
		return nil, fmt.Errorf("%s: %s", r.target, strings.Join(problems, "; "))
	}
	return specs[0], nil
}
