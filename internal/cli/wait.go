package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

const (
	// recheckInterval is for an outcome that comes without an event, and for a daemon that is restarting.
	recheckInterval = time.Second
	eventBuffer     = 256
)

type waitFlags struct {
	wait    bool
	timeout time.Duration
	// quiet shows no progress.
	quiet bool
}

func (f *waitFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.wait, "wait", false, "show progress until the change is done or has failed")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Minute, "how long --wait waits; the daemon goes on regardless")
}

// follow calls submit and, with --wait, shows its requests' progress until each has an outcome.
func (f *waitFlags) follow(cmd *cobra.Command, daemon *client.Client, submit func() ([]api.Result, error)) error {
	if !f.wait {
		_, err := submit()
		return err
	}
	cursor, err := daemon.EventCursor(cmd.Context())
	if err != nil {
		return err
	}
	requests, err := submit()
	if err != nil {
		return err
	}
	w := &waiter{daemon: daemon, cursor: cursor, pending: requests, progress: newProgress(cmd.ErrOrStderr(), requests)}
	if f.quiet {
		w.progress = newProgress(io.Discard, nil)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	// The daemon may be restarting, and it will finish the work when it is back.
	var unreachable error
	for {
		err := w.poll(ctx)
		if err == nil && len(w.pending) > 0 {
			err = w.watch(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return errors.Join(append(w.failures, w.unfinished(ctx.Err(), f.timeout), unreachable)...)
		case err == nil:
			w.showRest(ctx)
			return errors.Join(w.failures...)
		case !errors.Is(err, client.ErrUnreachable):
			return err
		}
		unreachable = err
		select {
		case <-ctx.Done():
		case <-time.After(recheckInterval / 4):
		}
	}
}

// order is follow for an operation, which doing describes.
func (f *waitFlags) order(cmd *cobra.Command, daemon *client.Client, r *resource.Resource, verb string, arguments any, doing string) error {
	return f.follow(cmd, daemon, func() ([]api.Result, error) {
		accepted, err := daemon.Order(cmd.Context(), kindNamed(r.Kind), r.Metadata.ID, verb, arguments)
		if err != nil {
			return nil, err
		}
		result := api.Result{Kind: r.Kind, Name: r.Metadata.Name, Action: doing, Paused: r.Status.Paused, Accepted: accepted}
		printResult(cmd, result)
		return []api.Result{result}, nil
	})
}

// orderAll is order for several resources. It prints their results once all have succeeded.
func (f *waitFlags) orderAll(cmd *cobra.Command, daemon *client.Client, targets []*resource.Resource, verb, done string) error {
	var results []api.Result
	err := f.follow(cmd, daemon, func() ([]api.Result, error) {
		for _, r := range targets {
			accepted, err := daemon.Order(cmd.Context(), kindNamed(r.Kind), r.Metadata.ID, verb, nil)
			if err != nil {
				return nil, err
			}
			results = append(results, api.Result{Kind: r.Kind, Name: r.Metadata.Name, Action: done, Accepted: accepted})
		}
		return results, nil
	})
	if err != nil {
		return err
	}
	for _, result := range results {
		printResult(cmd, result)
	}
	return nil
}

type waiter struct {
	daemon   *client.Client
	cursor   int64
	pending  []api.Result
	failures []error
	progress *progress
}

// watch shows the stream of events, and asks for outcomes after each. It returns nil once none is pending.
func (w *waiter) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, ended := make(chan resource.Event, eventBuffer), make(chan error, 1)
	go func(cursor int64) { ended <- w.daemon.Follow(ctx, cursor, events) }(w.cursor)
	for len(w.pending) > 0 {
		select {
		case err := <-ended:
			return err
		case <-time.After(recheckInterval):
		case event := <-events:
			batch := []resource.Event{event}
			for range len(events) {
				batch = append(batch, <-events)
			}
			w.cursor = batch[len(batch)-1].Sequence
			w.progress.show(batch)
		}
		if err := w.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}

// showRest shows the events that the last outcome has overtaken. The outcome stands even if they cannot be read.
func (w *waiter) showRest(ctx context.Context) {
	for {
		page, err := w.daemon.Events(ctx, "", w.cursor)
		if err != nil || len(page.Events) == 0 {
			return
		}
		w.cursor = page.Cursor
		w.progress.show(page.Events)
	}
}

// poll asks only as far as the first pending request, which keeps a wait for many cheap.
func (w *waiter) poll(ctx context.Context) error {
	for len(w.pending) > 0 {
		request := w.pending[0]
		done, err := w.daemon.Succeeded(ctx, kindNamed(request.Kind), request.RequestID)
		if client.HasCode(err, api.CodeUnableToReconcile) {
			w.failures = append(w.failures, fmt.Errorf("%s %q: %s: %w", request.Kind, request.Name, resource.UnableToReconcile, err))
		} else if err != nil {
			return err
		}
		if err == nil && !done {
			break
		}
		w.pending = w.pending[1:]
	}
	return nil
}

func (w *waiter) unfinished(cause error, timeout time.Duration) error {
	if len(w.pending) == 0 {
		return nil
	}
	why := "interrupted"
	if errors.Is(cause, context.DeadlineExceeded) {
		why = fmt.Sprintf("not done after %s", timeout)
	}
	request := w.pending[0]
	return fmt.Errorf("%s %q: %s; the daemon goes on, see `airlift describe %s %s`",
		request.Kind, request.Name, why, kindNamed(request.Kind).Segment, request.ResourceID)
}
