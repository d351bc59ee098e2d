package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// NewWait makes the command wait, whose waiting is done by await.
func (a *App) NewWait(await func(context.Context, Awaited, time.Duration) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait KIND NAME|ID",
		Short:   "Wait until a resource is seen to be Reconciled",
		Example: Examples("airlift wait {service} kv --timeout 2m"),
		Long: `Wait until a resource is seen to be Reconciled.

The command asks the daemon to look at the resource again, and takes no earlier
status for an answer. It waits through faults, since they may be repaired. For
a resource that is being deleted, it waits until that is gone.`,
	}
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "how long to wait")
	return a.ForTarget(cmd, 0, func(ctx context.Context, r *resource.Resource, _ []string) error {
		err := a.Daemon.Post(ctx, a.Kind(r.Kind), r.Metadata.ID, api.VerbObserve, nil, &struct{}{})
		if err != nil && !client.HasCode(err, api.CodeNotFound) {
			return err
		}
		awaited := Awaited{Kind: r.Kind, Name: r.Metadata.Name, ID: r.Metadata.ID, Deleting: r.Deleting()}
		return await(ctx, awaited, *timeout)
	})
}

// Awaited is a resource of which a fresh observation was asked.
type Awaited struct {
	Kind, Name, ID string
	Deleting       bool
}

func (w Awaited) String() string { return fmt.Sprintf("%s %q", w.Kind, w.Name) }

// Check tells whether the wait is over, and in words where the resource stands.
func (w Awaited) Check(ctx context.Context, daemon *client.Client) (done bool, state string, err error) {
	r, err := daemon.Get(ctx, daemon.Kinds.Named(w.Kind), w.ID)
	switch {
	case client.HasCode(err, api.CodeNotFound) && w.Deleting:
		return true, "gone", nil
	case client.HasCode(err, api.CodeNotFound):
		return false, "", fmt.Errorf("%s was deleted meanwhile", w)
	case err != nil:
		return false, "", err
	}
	state = view.State(r)
	if r.Status.Message != "" {
		state += ": " + r.Status.Message
	}
	reconciled := r.Status.State == resource.Reconciled && !r.Deleting()
	if reconciled && r.Status.PendingObservation != "" {
		return false, "being observed", nil
	}
	return reconciled, state, nil
}

func (a *App) await(ctx context.Context, awaited Awaited, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last := "being observed"
	for ctx.Err() == nil {
		done, state, err := awaited.Check(ctx, a.Daemon)
		switch {
		case done:
			fmt.Fprintf(a.Stdout, "%s is %s\n", awaited, Printable(state))
			return nil
		case ctx.Err() != nil, errors.Is(err, client.ErrUnreachable):
		case err != nil:
			return err
		case state != last:
			fmt.Fprintf(a.Stderr, "%s is %s\n", awaited, Printable(state))
			last = state
		}
		pause(ctx, reconnectInterval)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("interrupted while %s was %s", awaited, last)
	}
	return fmt.Errorf("after %s, %s is still %s", timeout, awaited, last)
}

// pause returns false if the context has ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
