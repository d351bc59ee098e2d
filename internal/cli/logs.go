package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const (
	defaultTail = 200
	// linesSorted is how many lines are held back, so that those of all hosts come in the order of their times.
	linesSorted = 50_000
)

func (a *App) newLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs KIND NAME|ID [INSTANCE]",
		Short:   "Show what a service has logged on its hosts",
		Example: Examples("airlift logs {service} kv b --since 1h", "airlift logs {service} kv --follow"),
		Long: `Show what a service has logged on its hosts.

INSTANCE is an instance's id or its Machine's name. The times are by each host's
own clock. The command needs the action readLogs.`,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on to show new lines, until interrupted")
	since := cmd.Flags().Duration("since", 0, "show all lines of this last span, such as 1h")
	tail := cmd.Flags().Int("tail", defaultTail, "how many past lines to show of each host, unless --since is given alone")
	return a.ForTarget(cmd, 1, func(ctx context.Context, r *resource.Resource, args []string) error {
		if err := a.refuseEndless("--follow", *follow); err != nil {
			return err
		}
		if !a.Kind(r.Kind).Hosted {
			return fmt.Errorf("%s runs nothing on hosts, so it has no logs; `airlift events` has its history", r)
		}
		if *tail < 1 {
			return errors.New("--tail must be at least 1")
		}
		request := api.LogsRequest{Instance: strings.Join(args, ""), Tail: *tail}
		if *since != 0 {
			request.Since = since.String()
		}
		if *since != 0 && !cmd.Flags().Changed("tail") {
			request.Tail = 0
		}
		if *follow {
			return a.followLogs(ctx, r, request)
		}
		return a.WriteLogs(ctx, r, request)
	})
}

// WriteLogs prints a service's logs. It fails, after that, if any host could not be read.
func (a *App) WriteLogs(ctx context.Context, r *resource.Resource, request api.LogsRequest) error {
	problems, err := a.writeLogsSoFar(ctx, r, &request)
	if err == nil && len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return err
}

func (a *App) followLogs(ctx context.Context, r *resource.Resource, request api.LogsRequest) error {
	var told []string
	for away := false; ; {
		problems, err := a.writeLogsSoFar(ctx, r, &request)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, client.ErrUnreachable):
			away = a.noteAbsence(away)
		case err != nil:
			return err
		case !slices.Equal(problems, told):
			for _, problem := range problems {
				fmt.Fprintln(a.Stderr, Printable(problem))
			}
			told = problems
			fallthrough
		default:
			away = false
		}
		if !pause(ctx, watchInterval) {
			return nil
		}
	}
}

// writeLogsSoFar leaves the request ready for the lines that follow.
func (a *App) writeLogsSoFar(
	ctx context.Context, r *resource.Resource, request *api.LogsRequest,
) (problems []string, err error) {
	var held []api.LogLine
	for more := true; more && err == nil; {
		var logs api.Logs
		err = a.Daemon.Post(ctx, a.Kind(r.Kind), r.Metadata.ID, api.VerbLogs, request, &logs)
		if err == nil {
			request.Cursors = logs.Cursors
		}
		problems = logs.Problems
		more = logs.More
		held = append(held, logs.Lines...)
		if !more || len(held) >= linesSorted {
			a.writeLogLines(held)
			held = nil
		}
	}
	return problems, err
}

func (a *App) writeLogLines(lines []api.LogLine) {
	slices.SortStableFunc(lines, func(x, y api.LogLine) int { return x.Time.Compare(y.Time) })
	for _, line := range lines {
		level := paint(a.Stdout, view.ToneOf(line.Level), fmt.Sprintf("%-5s", Printable(line.Level)))
		first, rest, _ := strings.Cut(line.Message, "\n")
		fmt.Fprintf(a.Stdout, "%s  %s  %s  %s\n",
			line.Time.Local().Format(time.DateTime+".000"), Printable(line.Machine), level, Printable(untabbed(first)))
		a.writeIndented(rest)
	}
}
