package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

func (a *App) newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show all that needs attention",
		Example: Examples("airlift status"),
		Long: `Show all that needs attention: each fault and warning with its remedy, and what
is paused or drained. Work that is under way is listed too.

The exit status is 0 if nothing needs attention, 2 if something does, and 1 if
the daemon could not be asked.`,
		Args: Arguments(0, 0),
	}
	folder := FolderFlag(cmd)
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		needed, err := a.WriteStatus(ctx, *folder)
		if err == nil && needed {
			return ErrFindings
		}
		return err
	})
}

// WriteStatus prints the report of the command status, and tells whether anything needs attention.
func (a *App) WriteStatus(ctx context.Context, folder string) (needed bool, err error) {
	var query client.Query
	if folder != "" {
		found, err := a.Find(ctx, resource.KindFolder, folder, "")
		if err != nil {
			return false, err
		}
		query.FolderID = found.Metadata.ID
	}
	daemon, err := a.Daemon.Daemon(ctx)
	if err != nil {
		return false, err
	}
	for _, problem := range daemon.Problems {
		fmt.Fprintf(a.Stdout, "%s\n\n", paint(a.Stdout, view.Bad, Printable(problem)))
	}
	query.Concern = api.ConcernAttention
	troubled, err := a.eachMatch(ctx, query, a.writeConcerns)
	if err != nil {
		return false, err
	}
	query.Concern = api.ConcernWorking
	working, err := a.eachMatch(ctx, query, func(r *resource.Resource) {
		fmt.Fprintln(a.Stdout, strings.TrimSpace(a.headline(r)+"  "+Printable(r.Status.Message)))
	})
	if err != nil {
		return false, err
	}
	if working > 0 {
		fmt.Fprintln(a.Stdout)
	}
	needed = troubled > 0 || len(daemon.Problems) > 0
	return needed, a.writeVerdict(ctx, query.FolderID, troubled, needed)
}

func (a *App) eachMatch(ctx context.Context, query client.Query, show func(*resource.Resource)) (int, error) {
	for {
		found, err := a.Daemon.Search(ctx, query)
		if err != nil {
			return 0, err
		}
		for _, r := range found.Resources {
			show(r)
		}
		query.Offset += len(found.Resources)
		if query.Offset >= found.Total || len(found.Resources) == 0 {
			return query.Offset, nil
		}
	}
}

func (a *App) headline(r *resource.Resource) string {
	state := view.State(r)
	title := Printable(a.Title(r.Kind, r.Metadata.Name))
	return paint(a.Stdout, heading, title) + "  " + paint(a.Stdout, view.ToneOf(state), state)
}

func (a *App) writeConcerns(r *resource.Resource) {
	fmt.Fprintln(a.Stdout, a.headline(r))
	for _, c := range view.Concerns(r) {
		severity := paint(a.Stdout, view.ToneOf(string(c.Severity)), fmt.Sprintf("%-7s", c.Severity))
		fmt.Fprintf(a.Stdout, "  %s  %s\n", severity, Printable(describeConcern(c)))
		if c.Remedy != "" {
			fmt.Fprintf(a.Stdout, "           remedy: %s\n", Printable(c.Remedy))
		}
	}
	fmt.Fprintln(a.Stdout)
}

func describeConcern(c condition.Condition) string {
	text := string(c.Reason)
	if c.Host != "" {
		text += " on " + c.Host
	}
	if !c.Since.IsZero() {
		text += ", for " + view.Age(c.Since)
	}
	return text + ": " + c.Message
}

// writeVerdict counts the services, so that a good verdict on an empty view cannot be taken for health.
func (a *App) writeVerdict(ctx context.Context, folderID string, troubled int, needed bool) error {
	var counts []string
	for _, kind := range a.Kinds.Kinds().Hosted() {
		found, err := a.Daemon.Search(ctx, client.Query{Kind: kind.Name, FolderID: folderID, Limit: 1})
		if err != nil {
			return err
		}
		counts = append(counts, fmt.Sprintf("%d %s", found.Total, kind.Name))
	}
	verdict := paint(a.Stdout, view.Good, "Nothing needs attention.")
	switch {
	case troubled > 1:
		verdict = fmt.Sprintf("%d resources need attention.", troubled)
	case troubled == 1:
		verdict = "1 resource needs attention."
	case needed:
		verdict = "The daemon needs attention."
	}
	fmt.Fprintf(a.Stdout, "%s Services: %s.\n", verdict, strings.Join(counts, ", "))
	return nil
}
