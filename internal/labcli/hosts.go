package labcli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/parallel"
)

func (a *app) newBoot() *cobra.Command {
	var address, vpc, public, suite string
	var nat bool
	var sshPort uint16
	cmd := &cobra.Command{
		Use: "boot NAME...", Short: "Add hosts, and wait until their sshd answers", Args: cobra.MinimumNArgs(1),
		RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, names []string) error {
			if !strings.Contains(address, "/") {
				address += "/24"
			}
			prefix, err := netip.ParsePrefix(address)
			if err != nil {
				return fmt.Errorf("--address %s is not like 10.20.1.11/24", address)
			}
			spec := lab.HostSpec{Address: prefix, Vpc: vpc, Suite: suite, SSHPort: int(sshPort)}
			if public != "" || nat {
				outer, err := netip.ParseAddr(public)
				if err != nil && public != "" && public != "next" {
					return fmt.Errorf("--public %s is neither an address nor \"next\"", public)
				}
				spec.Public = []lab.Public{{Address: outer, NAT: nat}}
			}
			var hosts []*lab.Host
			for _, name := range names {
				spec.Name = name
				host, err := l.Add(cmd.Context(), spec)
				if err != nil {
					return err
				}
				hosts = append(hosts, host)
			}
			start := func(h *lab.Host) error { return h.Start(cmd.Context()) }
			if err := errors.Join(parallel.Each(hosts, start)...); err != nil {
				return err
			}
			return printHosts(cmd, hosts)
		}),
	}
	cmd.Flags().StringVar(&address, "address", "10.20.1.0/24",
		"the host's address, or a subnet in which to take the next free ones from .11 on")
	cmd.Flags().StringVar(&public, "public", "", `a public address on the host's interface, or "next" for a free one`)
	cmd.Flags().BoolVar(&nat, "nat", false, "give the public address by 1:1 NAT instead")
	cmd.Flags().StringVar(&vpc, "vpc", "", "put the host in a VPC of this name, which only public addresses lead into")
	cmd.Flags().StringVar(&suite, "suite", "", "the Debian release, such as trixie (default bookworm)")
	cmd.Flags().Uint16Var(&sshPort, "ssh-port", 22, "the port of sshd")
	return cmd
}

func (a *app) newList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the lab's hosts", Args: cobra.NoArgs,
		RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, _ []string) error {
			hosts, err := l.Hosts()
			if err != nil {
				return err
			}
			return printHosts(cmd, hosts)
		}),
	}
}

func printHosts(cmd *cobra.Command, hosts []*lab.Host) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	for _, h := range hosts {
		state := "stopped"
		if h.Running() {
			state = "running"
		}
		if h.Vpc != "" {
			state += ", in VPC " + h.Vpc
		}
		for _, p := range h.Public {
			state += ", public at " + p.Address.String()
			if p.NAT {
				state += " by NAT"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", h.Name, h.SSHAddress(), state)
	}
	return table.Flush()
}

func (a *app) newHostActions() []*cobra.Command {
	action := func(name, short string, act func(*lab.Host, context.Context) error) *cobra.Command {
		return &cobra.Command{
			Use: name + " NAME...", Short: short, Args: cobra.MinimumNArgs(1),
			RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, names []string) error {
				return errors.Join(parallel.Each(names, func(name string) error {
					host, err := l.Host(name)
					if err != nil {
						return err
					}
					return act(host, cmd.Context())
				})...)
			}),
		}
	}
	var newKey bool
	wipe := action("wipe", "Boot hosts from new, empty disks", func(h *lab.Host, ctx context.Context) error {
		return h.Wipe(ctx, newKey)
	})
	wipe.Flags().BoolVar(&newKey, "new-host-key", false, "change the host key too, as a rebuilt VM would")
	return []*cobra.Command{
		wipe,
		action("stop", "Cut the power of hosts; their disks stay", (*lab.Host).Stop),
		action("start", "Boot stopped hosts", (*lab.Host).Start),
		action("cut", "Cut hosts off from the network; they keep running", (*lab.Host).Cut),
		action("reconnect", "Undo cut", (*lab.Host).Reconnect),
		action("remove", "Stop and delete hosts", (*lab.Host).Remove),
	}
}
