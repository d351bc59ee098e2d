package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

func (a *app) newSSHKey() *cobra.Command {
	var folder, passphraseFile string
	var inAgent bool
	add := &cobra.Command{
		Use:   "add NAME FILE|-",
		Short: "Store a private key, or replace the one of that name",
		Args:  arguments(2, 2),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			text, err := readInput(cmd, args[1])
			if err != nil {
				return err
			}
			key := &machine.KeySpec{PrivateKey: text}
			if inAgent {
				if _, err := machine.ParseHostKey(text); err != nil {
					return fmt.Errorf("with --agent, %s must be a public key, as in a .pub file", args[1])
				}
				key = &machine.KeySpec{AgentKey: strings.TrimSpace(text)}
			} else if key.Passphrase, err = readPassphrase(cmd, key, passphraseFile); err != nil {
				return err
			}
			r := kindNamed(machine.KeyKind).New()
			r.Metadata, r.Spec = resource.Metadata{Name: args[0], FolderID: folder}, key
			results, err := daemon.Apply(cmd.Context(), r)
			if err == nil {
				printResult(cmd, results[0])
			}
			return err
		}),
	}
	add.Flags().StringVarP(&folder, "folder", "n", "", "the folder to put it in")
	add.Flags().StringVar(&passphraseFile, "passphrase-file", "", "read the key's passphrase from this file or from -, instead of asking")
	add.Flags().BoolVar(&inAgent, "agent", false, "FILE is a public key, whose private one is in the ssh-agent of \"serve --ssh-agent\"")
	add.MarkFlagsMutuallyExclusive("passphrase-file", "agent")
	return group("ssh-key", "Manage the keys with which Airlift logs in to Machines",
		add, a.newList(machine.KeyKind, "List the keys"))
}

// readInput refuses an empty file: submitted, an empty secret would mean "keep the stored one".
func readInput(cmd *cobra.Command, path string) (string, error) {
	read := os.ReadFile
	if path == "-" {
		read = func(string) ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) }
	}
	text, err := read(path)
	if err == nil && len(text) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return string(text), err
}

func readPassphrase(cmd *cobra.Command, key *machine.KeySpec, path string) (string, error) {
	if _, err := key.Signer(); !errors.Is(err, machine.ErrLocked) {
		return "", nil
	}
	if path != "" {
		text, err := readInput(cmd, path)
		return strings.TrimRight(text, "\r\n"), err
	}
	fd, ok := terminal(cmd.InOrStdin())
	if !ok {
		return "", errors.New("the key has a passphrase; give it with --passphrase-file")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "passphrase: ")
	defer fmt.Fprintln(cmd.ErrOrStderr())
	typed, err := term.ReadPassword(fd)
	return string(typed), err
}
