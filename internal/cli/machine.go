package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

const checksAtOnce = 32

func (a *app) newCheck() *cobra.Command {
	var folder, service string
	cmd := &cobra.Command{
		Use:   "check [MACHINE...]",
		Short: "Run the preflight on Machines, and change nothing",
		Long: `Run the preflight on Machines, or on all of them, and change nothing.

A free Machine is also checked for each service, with its default ports. The
exit status is 0 only if nothing is wrong. A warning does not change it.`,
		ValidArgsFunction: a.completeName(machine.Kind),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			kind, err := knownKinds().Find(service)
			if service != "" && (err != nil || !kind.Hosted) {
				return fmt.Errorf("--for: %q is neither etcd nor openvpn", service)
			}
			machines, err := findMachines(cmd.Context(), daemon, args, folder)
			if err != nil {
				return err
			}
			results := make([]machine.Check, len(machines))
			checks, ctx := errgroup.WithContext(cmd.Context())
			checks.SetLimit(checksAtOnce)
			for i, r := range machines {
				checks.Go(func() (err error) {
					results[i], err = daemon.Check(ctx, r.Metadata.ID)
					results[i].Services = slices.DeleteFunc(results[i].Services, func(s machine.ServiceCheck) bool { return service != "" && s.Kind != kind.Name })
					return err
				})
			}
			if err := checks.Wait(); err != nil {
				return err
			}
			return showChecks(cmd, machines, results)
		}),
	}
	cmd.Flags().StringVarP(&folder, "folder", "n", "", folderUsage)
	cmd.Flags().StringVar(&service, "for", "", "check only for etcd, or only for openvpn")
	return cmd
}

func showChecks(cmd *cobra.Command, machines []*resource.Resource, results []machine.Check) error {
	rows := [][]string{{"MACHINE", "ADDRESS", "OS", "ARCH", "CLOCK", "RESULT"}}
	var problems []error
	var warnings []string
	for i, r := range machines {
		found, address := results[i], r.Spec.(*machine.Spec).PrivateIPv4
		verdicts, clock := []string{}, ""
		if found.Problem != "" {
			verdicts, problems = append(verdicts, "failed"), append(problems, fmt.Errorf("%s (%s): %s", r.Metadata.Name, address, found.Problem))
		} else if resource.StatusOrZero[machine.Status](r).ClaimedFor != "" {
			verdicts = append(verdicts, "ok, in use for "+resource.StatusOrZero[machine.Status](r).ClaimedFor)
		}
		for _, s := range found.Services {
			verdict := "fit for "
			if s.Problem != "" {
				verdict, problems = "NOT fit for ", append(problems, fmt.Errorf("%s (%s), for %s: %s", r.Metadata.Name, address, s.Kind, s.Problem))
			}
			verdicts = append(verdicts, verdict+s.Kind)
		}
		for _, warning := range found.Warnings {
			warnings = append(warnings, fmt.Sprintf("warning: %s (%s): %s", r.Metadata.Name, address, warning))
		}
		if len(found.Warnings) > 0 {
			verdicts = append(verdicts, "with a warning")
		}
		if found.Architecture != "" {
			clock = fmt.Sprintf("%+.1fs", found.ClockOffsetSeconds)
		}
		rows = append(rows, []string{r.Metadata.Name, address, found.OS, found.Architecture, clock, strings.Join(verdicts, ", ")})
	}
	if err := writeTable(cmd.OutOrStdout(), "", rows); err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), warning)
	}
	return errors.Join(problems...)
}

// findMachines returns the named ones, or without names all.
func findMachines(ctx context.Context, daemon *client.Client, names []string, folder string) (machines []*resource.Resource, err error) {
	if len(names) == 0 {
		if machines, err = list(ctx, daemon, kindNamed(machine.Kind), folder, client.Filter{}); err == nil && len(machines) == 0 {
			err = errors.New("no Machine is registered; describe them to `airlift apply`")
		}
		slices.SortStableFunc(machines, func(a, b *resource.Resource) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
	}
	for _, name := range names {
		r, err := find(ctx, daemon, machine.Kind, name, folder)
		if err != nil {
			return nil, err
		}
		machines = append(machines, r)
	}
	return machines, err
}

func (a *app) newMachine() *cobra.Command {
	var folder string
	waiting := waitFlags{wait: true, quiet: true}
	accept := &cobra.Command{
		Use:   "accept MACHINE...",
		Short: "Go on with hosts that are ahead of a store from an old backup",
		Long: `Go on with hosts that are ahead of a store from an old backup.

Their services are then brought to the specs that this store has, so apply the
current manifests first.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeName(machine.Kind),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			machines, err := findMachines(cmd.Context(), daemon, args, folder)
			if err != nil {
				return err
			}
			return waiting.orderAll(cmd, daemon, machines, machine.VerbAccept, "accepted")
		}),
	}
	accept.Flags().StringVarP(&folder, "folder", "n", "", folderUsage)
	accept.Flags().DurationVar(&waiting.timeout, "timeout", 10*time.Minute, "how long to wait for the hosts")
	return group("machine", "Work with Machines", accept)
}
