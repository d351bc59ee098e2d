package kindcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

func (c commands) newSSHKey() *cobra.Command {
	return cli.Group("ssh-key", "Manage the keys with which Airlift logs in to Machines",
		c.newSSHKeyAdd(), c.NewList(machine.KeyKind, "List the keys", "airlift ssh-key list"))
}

func (c commands) newSSHKeyAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME FILE|-",
		Short: "Store a private key, or replace the one of that name",
		Long: `Store a private key, or replace the one of that name.

As ssh does, it also takes the certificate FILE-cert.pub, if there is one.`,
		Example: cli.Examples("airlift ssh-key add ops ~/.ssh/ops"),
		Args:    cli.Arguments(2, 2),
	}
	folder := cmd.Flags().StringP("folder", "n", "", "the folder to put it in")
	passphraseFile := cmd.Flags().String("passphrase-file", "",
		"read the key's passphrase from this file or from -, instead of asking")
	inAgent := cmd.Flags().Bool("agent", false,
		`FILE is a public key, whose private one is in the ssh-agent of "serve --ssh-agent"`)
	certificateFile := cmd.Flags().String("certificate", "", "the key's certificate (default FILE-cert.pub, if it exists)")
	cmd.MarkFlagsMutuallyExclusive("passphrase-file", "agent")

	readKey := func(path string) (*machine.KeySpec, error) {
		if *inAgent {
			return c.readAgentKey(path)
		}
		return c.readPrivateKey(path, *passphraseFile)
	}
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		key, err := readKey(args[1])
		if err != nil {
			return err
		}
		key.Certificate, err = c.readCertificate(args[1], *certificateFile)
		if err != nil {
			return err
		}
		r := c.Kind(machine.KeyKind).New()
		r.Metadata = resource.Metadata{Name: args[0], FolderID: *folder}
		r.Spec = key
		results, err := c.Daemon.Apply(ctx, r)
		if err != nil {
			return err
		}
		c.PrintResult(results[0])
		return nil
	})
}

func (c commands) readCertificate(keyPath, given string) (*string, error) {
	if given == "" && keyPath == "-" {
		return nil, nil
	}
	text, err := c.ReadInput(cmp.Or(given, strings.TrimSuffix(keyPath, ".pub")+"-cert.pub"))
	absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported)
	if given == "" && absent {
		return nil, nil
	}
	return new(strings.TrimSpace(text)), err
}

func (c commands) readAgentKey(path string) (*machine.KeySpec, error) {
	text, err := c.ReadInput(path)
	if err != nil {
		return nil, err
	}
	if _, err := machine.ParseHostKey(text); err != nil {
		return nil, fmt.Errorf("with --agent, %s must be a public key, as in a .pub file", path)
	}
	return &machine.KeySpec{AgentKey: strings.TrimSpace(text)}, nil
}

// readPrivateKey leaves it to the daemon to refuse a file that is no key.
func (c commands) readPrivateKey(path, passphraseFile string) (*machine.KeySpec, error) {
	text, err := c.ReadInput(path)
	if err != nil {
		return nil, err
	}
	key := &machine.KeySpec{PrivateKey: text}
	if _, err := key.Signer(); !errors.Is(err, machine.ErrLocked) {
		return key, nil
	}
	key.Passphrase, err = c.readPassphrase(passphraseFile)
	return key, err
}

func (c commands) readPassphrase(path string) (string, error) {
	if path != "" {
		text, err := c.ReadInput(path)
		return strings.TrimRight(text, "\r\n"), err
	}
	if !c.Interactive {
		return "", errors.New("the key has a passphrase; give it with --passphrase-file")
	}
	fmt.Fprint(c.Stderr, "passphrase: ")
	defer fmt.Fprintln(c.Stderr)
	return c.ReadSecret()
}
