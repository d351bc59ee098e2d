package daemon

import (
	"context"
	"log/slog"
	"time"

	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

const (
	storeCheckPeriod = time.Second
	sweepPeriod      = 10 * time.Second
	// ownIdle is how long a partial snapshot is spared where the lock on it can be trusted.
	ownIdle = 2 * time.Second
	// sharedIdle is how long a partial snapshot is spared where its writer may be on another machine.
	sharedIdle = 10 * time.Minute
)

// watchStore logs when the store stops taking writes, and calls recovered when it takes them again.
func watchStore(ctx context.Context, state *store.Store, log *slog.Logger, recovered func()) {
	failing := false
	every(ctx, storeCheckPeriod, func() {
		if failing {
			state.RetryWrite(ctx)
		}
		fault := state.WriteFault()
		switch {
		case fault != nil && !failing:
			log.Error("the store cannot be written, so nothing is changed or repaired", "error", fault)
		case fault == nil && failing:
			log.Info("the store can be written again")
			recovered()
		}
		failing = fault != nil
	})
}

// sweepSnapshots removes partial snapshots until ctx ends.
func sweepSnapshots(ctx context.Context, snapshots snapshot.Store, shared bool, log *slog.Logger) {
	idle := ownIdle
	if shared {
		idle = sharedIdle
	}
	every(ctx, sweepPeriod, func() {
		removed, err := snapshots.Sweep(idle)
		for _, path := range removed {
			log.Warn("removed what an interrupted snapshot had left", "path", path)
		}
		if err != nil {
			log.Warn("cannot remove what an interrupted snapshot has left", "error", err)
		}
	})
}

// every calls work at once, and again after each period until ctx ends.
func every(ctx context.Context, period time.Duration, work func()) {
	for {
		work()
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
	}
}
