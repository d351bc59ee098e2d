package kindcmd

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/inventory"
	"airlift.example/airlift/internal/inventory/sshconfig"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

var plainShellWord = regexp.MustCompile(`^[\w./+@:=-]*$`)

func (c commands) newImport() *cobra.Command {
	return cli.Group("import", "Make manifests from what a site already has", c.newImportInventory())
}

func (c commands) newImportInventory() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory FILE|-",
		Short: "Print a Machine for each host of an Ansible inventory",
		Long: "Print a Machine for each host of an Ansible inventory, to review and apply. It contacts no host and no " +
			"daemon.\n\nFILE is in INI or YAML, or is the output of `ansible-inventory --list`. What cannot be carried " +
			"over is named on stderr.\nThe exit status is 2 if a host was left out.",
		Example: cli.Examples(
			"airlift import inventory hosts.ini --subnet app --key ops >machines.yaml",
			"airlift import inventory hosts.yml --subnet app --limit etcd --ssh-config ~/.ssh/config",
		),
		Args: cli.Arguments(1, 1),
	}
	options := inventory.Options{Lookup: c.LookupIPv4}
	flags := cmd.Flags()
	flags.StringVar(&options.Subnet, "subnet", "", "the VpcSubnet that the hosts are in")
	flags.StringVar(&options.Key, "key", "", "the stored SSH key to log in with, in place of the hosts' key files")
	flags.StringVarP(&options.Folder, "folder", "n", "", "the folder to put the Machines in")
	flags.StringSliceVar(&options.Labels, "labels", nil, "make labels of only these variables, such as rack,zone")
	limit := flags.String("limit", "", "take only these groups or hosts, such as etcd or 'db*,!db3'")
	configPath := flags.String("ssh-config", "", "follow this ssh_config")
	cli.RequireFlags(cmd, "subnet")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *configPath != "" {
			config, err := sshconfig.Load(c.Files, *configPath, c.Getenv("HOME"))
			if err != nil {
				return err
			}
			options.SSHConfig = config
		}
		return c.importInventory(cmd.Context(), args[0], *limit, options)
	}
	return cmd
}

func (c commands) importInventory(ctx context.Context, path, limit string, options inventory.Options) error {
	inv, err := c.readInventory(path)
	if err != nil {
		return err
	}
	hosts, err := inv.Limit(limit)
	if err != nil {
		return fmt.Errorf("--limit: %w", err)
	}
	if len(hosts) == 0 {
		return fmt.Errorf("--limit %s leaves no host", limit)
	}
	result := inventory.Machines(ctx, hosts, options)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := writeManifests(c.Env, result.Machines); err != nil {
		return err
	}
	c.printFindings("warning", result.Warnings)
	c.printFindings("left out", result.LeftOut)
	if len(result.Machines) == 0 {
		return errors.New("no host could be imported")
	}
	fmt.Fprintf(c.Stderr, "imported %d of %d hosts\n", len(result.Machines), len(hosts))
	if len(result.Keys) > 0 {
		fmt.Fprintln(c.Stderr, "before you apply them, store their keys:")
	}
	for _, key := range result.Keys {
		command := []string{"airlift ssh-key add", shellWord(key.Name), shellWord(key.File)}
		if options.Folder != "" {
			command = append(command, "--folder", shellWord(options.Folder))
		}
		fmt.Fprintln(c.Stderr, " ", cli.Printable(strings.Join(command, " ")))
	}
	if len(result.LeftOut) > 0 {
		return cli.ErrFindings
	}
	return nil
}

func (c commands) readInventory(path string) (*inventory.Inventory, error) {
	if path == "-" {
		return inventory.Read(c.Files, path, c.Stdin)
	}
	if info, err := c.Files.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf(
			"%s is a directory; name the inventory in it, or import the output of `ansible-inventory -i DIR --list`", path)
	}
	file, err := c.Files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return inventory.Read(c.Files, path, file)
}

// writeManifests leaves out the status, which a resource that is not stored does not have.
func writeManifests(env cli.Env, resources []*resource.Resource) error {
	type document struct {
		Kind     string            `json:"kind"`
		Metadata resource.Metadata `json:"metadata"`
		Spec     resource.Spec     `json:"spec"`
	}
	documents := make([]document, len(resources))
	for i, r := range resources {
		documents[i] = document{Kind: r.Kind, Metadata: r.Metadata, Spec: r.Spec}
	}
	return manifest.WriteYAML(env.Stdout, documents...)
}

func (c commands) printFindings(prefix string, findings []inventory.Finding) {
	for _, finding := range findings {
		line := fmt.Sprintf("%s: %s: %s", prefix, strings.Join(finding.Hosts, ", "), finding.Message)
		fmt.Fprintln(c.Stderr, cli.Printable(line))
	}
}

// shellWord quotes a text for a command that the user may paste. A leading ~/ stays for the shell to expand.
func shellWord(text string) string {
	home := ""
	if rest, found := strings.CutPrefix(text, "~/"); found {
		home = "~/"
		text = rest
	}
	if plainShellWord.MatchString(text) {
		return home + text
	}
	return home + "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
