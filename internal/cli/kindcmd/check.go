package kindcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const checksAtOnce = 32

func (c commands) newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check [MACHINE...]",
		Short:   "Run the preflight on Machines, and change nothing",
		Example: cli.Examples("airlift check", "airlift check vm-1 vm-2 --for etcd"),
		Long: `Run the preflight on Machines, or on all of them, and change nothing.

A free Machine is also checked for each service, with its default ports. The
exit status is 0 only if nothing is wrong. A warning does not change it.`,
		ValidArgsFunction: c.CompleteName(machine.Kind),
	}
	folder := cli.FolderFlag(cmd)
	service := cmd.Flags().String("for", "", "check only for etcd, or only for openvpn")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		var onlyKind string
		if *service != "" {
			kind, err := c.Kinds.Kinds().Hosted().Find(*service)
			if err != nil {
				return fmt.Errorf("--for: %q is neither etcd nor openvpn", *service)
			}
			onlyKind = kind.Name
		}
		machines, err := c.findMachines(ctx, args, *folder)
		if err != nil {
			return err
		}
		results, err := c.checkAll(ctx, machines)
		if err != nil {
			return err
		}
		report := checkReport{onlyKind: onlyKind}
		for i, r := range machines {
			report.add(r, results[i])
		}
		return c.showReport(report)
	})
}

func (c commands) checkAll(ctx context.Context, machines []*resource.Resource) ([]machine.Check, error) {
	results := make([]machine.Check, len(machines))
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(checksAtOnce)
	for i, r := range machines {
		checks.Go(func() error { return c.Daemon.Post(ctx, c.Kind(r.Kind), r.Metadata.ID, "check", nil, &results[i]) })
	}
	if err := checks.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

type checkReport struct {
	// onlyKind, if set, is the one kind of service whose results count.
	onlyKind string
	rows     [][]string
	warnings []string
	problems []error
}

func (p *checkReport) add(r *resource.Resource, found machine.Check) {
	address := r.Spec.(*machine.Spec).PrivateIPv4
	host := fmt.Sprintf("%s (%s)", r.Metadata.Name, address)
	claimedFor := resource.StatusOrZero[machine.Status](r).ClaimedFor
	var verdicts []string
	switch {
	case found.Problem != "":
		verdicts = append(verdicts, "failed")
		p.problems = append(p.problems, fmt.Errorf("%s: %s", host, found.Problem))
	case claimedFor != "":
		verdicts = append(verdicts, "ok, in use for "+claimedFor)
	}
	for _, s := range slices.DeleteFunc(found.Services, p.ignores) {
		if s.Problem == "" {
			verdicts = append(verdicts, "fit for "+s.Kind)
			continue
		}
		verdicts = append(verdicts, "NOT fit for "+s.Kind)
		p.problems = append(p.problems, fmt.Errorf("%s, for %s: %s", host, s.Kind, s.Problem))
	}
	for _, warning := range found.Warnings {
		p.warnings = append(p.warnings, fmt.Sprintf("warning: %s: %s", host, warning))
	}
	if len(found.Warnings) > 0 {
		verdicts = append(verdicts, "with a warning")
	}
	clock := ""
	if found.Architecture != "" {
		clock = fmt.Sprintf("%+.1fs", found.ClockOffsetSeconds)
	}
	result := strings.Join(verdicts, ", ")
	p.rows = append(p.rows, []string{r.Metadata.Name, address, found.OS, found.Architecture, clock, result})
}

func (p *checkReport) ignores(s machine.ServiceCheck) bool {
	return p.onlyKind != "" && s.Kind != p.onlyKind
}

// showReport returns the problems as its error.
func (c commands) showReport(report checkReport) error {
	table := view.Table{Headings: []string{"MACHINE", "ADDRESS", "OS", "ARCH", "CLOCK", "RESULT"}, Rows: report.rows}
	if err := cli.WriteTable(c.Stdout, table); err != nil {
		return err
	}
	for _, warning := range report.warnings {
		fmt.Fprintln(c.Stderr, cli.Printable(warning))
	}
	return errors.Join(report.problems...)
}
