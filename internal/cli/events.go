package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

func (a *App) newEvents() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "events [KIND NAME|ID]",
		Short:             "Show what the daemon has done and found, for one resource or all",
		Example:           Examples("airlift events --follow", "airlift events {service} kv --tail 200"),
		Args:              Arguments(0, 2),
		ValidArgsFunction: a.completeKindThenName,
	}
	folder := FolderFlag(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "go on to show new events, until interrupted")
	tail := cmd.Flags().Int("tail", 50, "how many past events to show")
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		if err := a.refuseEndless("--follow", *follow); err != nil {
			return err
		}
		var id string
		switch args = SplitTarget(args); len(args) {
		case 0:
			if *folder != "" {
				return errors.New("--folder narrows the search for a NAME, and needs one")
			}
		case 2:
			r, err := a.Find(ctx, args[0], args[1], *folder)
			if err != nil {
				return err
			}
			id = r.Metadata.ID
		default:
			return usageError(cmd)
		}
		cursor, err := a.WriteEvents(ctx, id, *tail)
		if err != nil || !*follow {
			return err
		}
		return a.followEvents(ctx, id, cursor)
	})
}

// WriteEvents prints the last events: a resource's, or with an empty id those of all. It returns the cursor past them.
func (a *App) WriteEvents(ctx context.Context, id string, count int) (cursor int64, err error) {
	past, err := a.Daemon.LastEvents(ctx, id, count)
	for _, e := range past.Events {
		a.writeEvent(e)
	}
	return past.Cursor, err
}

func (a *App) followEvents(ctx context.Context, id string, cursor int64) error {
	for away := false; ; {
		events := make(chan resource.Event, eventBuffer)
		var err error
		go func(after int64) {
			defer close(events)
			err = a.Daemon.Follow(ctx, id, after, events)
		}(cursor)
		for e := range events {
			a.writeEvent(e)
			cursor = e.Sequence
			away = false
		}
		if !pause(ctx, reconnectInterval) {
			return nil
		}
		if !errors.Is(err, client.ErrUnreachable) {
			return err
		}
		away = a.noteAbsence(away)
	}
}

func (a *App) writeEvent(e resource.Event) {
	subject := e.ResourceID
	if e.Kind != "" {
		subject = a.Title(e.Kind, e.Name)
	}
	subject = strings.TrimSpace(subject + " " + e.Host)
	kind := paint(a.Stdout, view.ToneOf(e.Type), fmt.Sprintf("%-7s", Printable(e.Type)))
	fmt.Fprintf(a.Stdout, "%s  %s  %s\n", e.Time.Local().Format(time.DateTime), kind, Printable(subject+": "+e.Message))
	a.writeIndented(e.Output)
}

func (a *App) writeIndented(output string) {
	for line := range strings.Lines(output) {
		fmt.Fprintln(a.Stdout, "    "+Printable(untabbed(line)))
	}
}
