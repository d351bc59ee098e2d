package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

const (
	// recheckInterval is for an outcome that comes without an event.
	recheckInterval = time.Second
	// reconnectInterval is for a daemon that is restarting, and will finish the work when it is back.
	reconnectInterval = recheckInterval / 4
	eventBuffer       = 256
)

// waiter follows requests until each has an outcome.
type waiter struct {
	app      *App
	cursor   int64
	pending  []api.Result
	failures []error
	show     func([]resource.Event)
}

func (w *waiter) run(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var unreachable error
	for {
		err := w.poll(ctx)
		if err == nil && len(w.pending) > 0 {
			err = w.watch(ctx)
		}
		switch {
		case ctx.Err() != nil:
			unfinished := w.unfinished(ctx.Err(), timeout)
			return errors.Join(append(w.failures, unfinished, unreachable)...)
		case err == nil:
			w.showRest(ctx)
			return errors.Join(w.failures...)
		case !errors.Is(err, client.ErrUnreachable):
			return err
		}
		unreachable = err
		pause(ctx, reconnectInterval)
	}
}

// watch shows the stream of events, and asks for outcomes after each. It returns nil once none is pending.
func (w *waiter) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan resource.Event, eventBuffer)
	ended := make(chan error, 1)
	go func(cursor int64) { ended <- w.app.Daemon.Follow(ctx, "", cursor, events) }(w.cursor)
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
			w.show(batch)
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
		page, err := w.app.Daemon.Events(ctx, "", w.cursor)
		if err != nil || len(page.Events) == 0 {
			return
		}
		w.cursor = page.Cursor
		w.show(page.Events)
	}
}

// poll asks only as far as the first pending request, which keeps a wait for many cheap.
func (w *waiter) poll(ctx context.Context) error {
	for len(w.pending) > 0 {
		request := w.pending[0]
		succeeded, err := w.app.Daemon.Succeeded(ctx, w.app.Kind(request.Kind), request.RequestID)
		switch {
		case client.HasCode(err, api.CodeUnableToReconcile):
			failure := fmt.Errorf("%s %q: %s: %w", request.Kind, request.Name, resource.UnableToReconcile, err)
			w.failures = append(w.failures, failure)
		case err != nil:
			return err
		case !succeeded:
			return nil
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
		request.Kind, request.Name, why, w.app.Kind(request.Kind).Segment, request.ResourceID)
}
