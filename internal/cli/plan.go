package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/manifest"
)

func (a *app) newPlan() *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what apply would do, and change nothing",
		Long: `Show what apply would do, and change nothing.

It checks the resources as apply does, and shows the fields that would change,
the Machines that would be claimed, and the steps in their order. The steps come
from a fresh look at the hosts, and hold as long as nothing else happens.`,
		Args: arguments(0, 0),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, _ []string) error {
			resources, err := manifest.Load(knownKinds(), files, cmd.InOrStdin())
			if err != nil {
				return err
			}
			plans, err := daemon.Plan(cmd.Context(), resources...)
			for _, plan := range plans {
				err = cmp.Or(err, writePlan(cmd.OutOrStdout(), plan))
			}
			return err
		}),
	}
	cmd.Flags().StringArrayVarP(&files, "file", "f", nil, fileUsage)
	requireFlags(cmd, "file")
	return cmd
}

func writePlan(w io.Writer, plan api.Plan) error {
	verdict, steps := "would be "+plan.Action, "  Steps"
	if plan.Action == string(admission.Unchanged) {
		verdict = "is unchanged"
	}
	if plan.Paused {
		steps += ", once it is resumed"
	}
	fmt.Fprintf(w, "%s %q %s\n", plan.Kind, plan.Name, verdict)
	var obstacles [][]string
	for line := range strings.Lines(plan.Obstacle) {
		obstacles = append(obstacles, []string{strings.TrimSpace(line)})
	}
	return writeSections(w, "    ",
		section{"  Fields", changeRows(plan.Changes)},
		section{"  Machines to claim", claimRows(plan.Claims)},
		section{steps, stepRows(plan.Steps)},
		section{"  It would then wait", obstacles})
}

func changeRows(changes []api.FieldChange) (rows [][]string) {
	for _, c := range changes {
		switch {
		case c.Secret:
			rows = append(rows, []string{"~ " + c.Path, "(secret)"})
		case c.From == nil:
			rows = append(rows, []string{"+ " + c.Path, string(c.To)})
		case c.To == nil:
			rows = append(rows, []string{"- " + c.Path, string(c.From)})
		default:
			rows = append(rows, []string{"~ " + c.Path, string(c.From) + " -> " + string(c.To)})
		}
	}
	return rows
}

func claimRows(claims []api.Claim) (rows [][]string) {
	for _, c := range claims {
		vm := "a new VM from the hosting command"
		if c.Machine != "" {
			addresses := slices.DeleteFunc([]string{c.PrivateIPv4, c.PublicIPv4}, func(address string) bool { return address == "" })
			vm = fmt.Sprintf("%s (%s)", c.Machine, strings.Join(addresses, ", "))
		}
		if c.Instance == "" {
			rows = append(rows, []string{vm})
		} else {
			rows = append(rows, []string{"instance " + c.Instance, vm})
		}
	}
	return rows
}
