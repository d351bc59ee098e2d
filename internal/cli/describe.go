package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

const eventsShown = 20

func (a *app) newDescribe() *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:               "describe KIND NAME|ID",
		Short:             "Show a resource's status, its recent events and a failing task's output",
		Args:              arguments(2, 2),
		ValidArgsFunction: a.completeKindThenName,
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			r, err := find(cmd.Context(), daemon, args[0], args[1], folder)
			if err != nil {
				return err
			}
			history, err := daemon.Events(cmd.Context(), r.Metadata.ID, 0)
			if err != nil {
				return err
			}
			return describe(cmd.OutOrStdout(), r, history.Events)
		}),
	}
	cmd.Flags().StringVarP(&folder, "folder", "n", "", folderUsage)
	return cmd
}

func describe(w io.Writer, r *resource.Resource, events []resource.Event) error {
	return writeSections(w, "  ",
		section{r.String(), summaryRows(r)},
		section{"\nInstances", instanceRows(r)},
		section{"\nResources", childRows(r)},
		section{"\nPending steps", stepRows(r.Status.PendingSteps)},
		section{"\nRecent events", eventRows(events)},
		section{"\nOutput of the last failure", outputRows(r, events)})
}

func summaryRows(r *resource.Resource) [][]string {
	request := r.Status.LastChangeRequest
	cells := cellsOf(r)[1:] // the name is the title
	cells = append(cells,
		cell{heading: "step under way", value: r.Status.Step},
		cell{heading: "description", value: r.Metadata.Description},
		cell{heading: "generation", value: fmt.Sprintf("%d, observed %d", r.Metadata.Generation, r.Status.ObservedGeneration)},
		cell{heading: "last request", value: fmt.Sprintf("%s, made by %s %s ago", request.State, request.CreatedByUser.Name, age(request.CreateTime))})
	if key := resource.StatusOf[machine.KeyStatus](r); key != nil {
		cells = append(cells, cell{heading: "public key", value: key.PublicKey})
	}
	if common := service.CommonOf(r); common != nil {
		cells = append(cells, cell{heading: "public endpoints", value: endpoints(r, true)},
			cell{heading: "node_exporter", value: strings.Join(common.NodeExporterEndpoints, ",")})
	}
	if cluster := resource.StatusOf[etcd.Status](r); cluster != nil {
		cells = append(cells, cell{heading: "CA expires", value: cluster.CAExpiresAt.Format(time.DateOnly)})
		if cluster.FormerCATrusted {
			cells = append(cells, cell{heading: "former CA", value: "trusted until `airlift etcd rotate-ca --finish`"})
		}
		if !cluster.LastSnapshot.IsZero() {
			cells = append(cells, cell{heading: "last snapshot", value: age(cluster.LastSnapshot) + " ago"})
		}
	}
	var rows [][]string
	for _, c := range cells {
		if c.value != "" {
			rows = append(rows, []string{strings.ToLower(c.heading), c.value})
		}
	}
	return rows
}

func instanceRows(r *resource.Resource) [][]string {
	if resource.StatusOf[etcd.Status](r) == nil {
		return nil
	}
	rows := [][]string{{"ID", "MACHINE", "ADDRESS", "ROLE", "HEALTH", "VERSION", ""}}
	for _, i := range resource.StatusOf[etcd.Status](r).Instances {
		rows = append(rows, []string{i.ID, i.Machine, i.PrivateIPv4, i.Role, i.Health, i.Version, i.Transition})
	}
	return rows
}

func childRows(r *resource.Resource) (rows [][]string) {
	if transaction, ok := r.Spec.(*resource.Group); ok {
		for _, child := range transaction.Children {
			rows = append(rows, []string{child.Kind, child.Metadata.Name, stateOf(child), child.Status.Message})
		}
	}
	return rows
}

func stepRows(steps []string) (rows [][]string) {
	for i, step := range steps {
		rows = append(rows, []string{fmt.Sprintf("%d.", i+1), step})
	}
	return rows
}

func eventRows(events []resource.Event) [][]string {
	var rows [][]string
	for _, e := range events {
		// A task's start says little once it has ended, and a failure names its task.
		if e.Type != string(agent.EventTask) {
			rows = append(rows, []string{e.Time.Local().Format(time.DateTime), e.Host, e.Type, e.Message})
		}
	}
	return rows[max(0, len(rows)-eventsShown):]
}

// outputRows looks only at the failures since the resource was last Reconciled.
func outputRows(r *resource.Resource, events []resource.Event) [][]string {
	for _, e := range slices.Backward(events) {
		if r.Status.State == resource.Reconciled || (e.Type == resource.EventDone && e.Host == "") {
			break
		}
		if e.Output == "" {
			continue
		}
		var rows [][]string
		for line := range strings.SplitSeq(strings.TrimSpace(e.Output), "\n") {
			rows = append(rows, []string{strings.ReplaceAll(line, "\t", "    ")})
		}
		return rows
	}
	return nil
}
