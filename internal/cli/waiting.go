package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
)

// Waiting submits a command's requests, and waits for them as its flags say.
type Waiting struct {
	app     *App
	wait    bool
	timeout time.Duration
	// final says that the command does nothing after the wait.
	final bool
}

// WaitFlags adds --wait and --timeout.
func (a *App) WaitFlags(cmd *cobra.Command) *Waiting {
	w := &Waiting{app: a, final: true}
	cmd.Flags().BoolVar(&w.wait, "wait", false, "show progress until the change is done or has failed")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 10*time.Minute, "how long --wait waits; the daemon goes on regardless")
	return w
}

// AlwaysWait adds only --timeout, for a command that has nothing to tell before the outcome.
func (a *App) AlwaysWait(cmd *cobra.Command, timeout time.Duration, usage string) *Waiting {
	w := &Waiting{app: a, wait: true}
	cmd.Flags().DurationVar(&w.timeout, "timeout", timeout, usage)
	return w
}

// Follow calls submit and, if it is to wait, shows the requests' progress until each has an outcome.
func (w *Waiting) Follow(ctx context.Context, submit func() ([]api.Result, error)) error {
	return w.follow(ctx, submit, true)
}

func (w *Waiting) follow(ctx context.Context, submit func() ([]api.Result, error), showProgress bool) error {
	if !w.wait {
		_, err := submit()
		return err
	}
	remote := w.app.Remote
	if remote != nil && remote.Poll != nil && w.final {
		requests, err := submit()
		if err == nil {
			remote.Poll(requests, w.timeout)
		}
		return err
	}
	if remote != nil {
		w.timeout = min(w.timeout, remote.Patience)
	}
	cursor, err := w.app.Daemon.EventCursor(ctx)
	if err != nil {
		return err
	}
	requests, err := submit()
	if err != nil {
		return err
	}
	waiter := &waiter{app: w.app, cursor: cursor, pending: requests, show: func([]resource.Event) {}}
	if showProgress {
		waiter.show = w.app.newProgress(requests).show
	}
	return waiter.run(ctx, w.timeout)
}

// Operate is Follow for an operation. It prints doing as soon as that is accepted. body is nil for a verb without one.
func (w *Waiting) Operate(ctx context.Context, r *resource.Resource, verb string, body any, doing string) error {
	return w.Follow(ctx, func() ([]api.Result, error) {
		result, err := w.app.Submit(ctx, r, verb, body)
		if err != nil {
			return nil, err
		}
		result.Action = doing
		w.app.PrintResult(result)
		return []api.Result{result}, nil
	})
}

// OperateAll is Operate for several resources. It shows no progress, and prints done for each once all have succeeded.
func (w *Waiting) OperateAll(ctx context.Context, targets []*resource.Resource, verb, done string) error {
	var results []api.Result
	submit := func() ([]api.Result, error) {
		for _, r := range targets {
			result, err := w.app.Submit(ctx, r, verb, nil)
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
		return results, nil
	}
	if err := w.follow(ctx, submit, false); err != nil {
		return err
	}
	for _, result := range results {
		w.app.PrintResult(api.Result{Kind: result.Kind, Name: result.Name, Action: done})
	}
	return nil
}

// Submit asks for an operation, and prints nothing.
func (a *App) Submit(ctx context.Context, r *resource.Resource, verb string, body any) (api.Result, error) {
	var accepted api.Accepted
	err := a.Daemon.Post(ctx, a.Kind(r.Kind), r.Metadata.ID, verb, body, &accepted)
	return resultOf(r, "", accepted), err
}

func resultOf(r *resource.Resource, action string, accepted api.Accepted) api.Result {
	return api.Result{Kind: r.Kind, Name: r.Metadata.Name, Action: action, Paused: r.Status.Paused, Accepted: accepted}
}
