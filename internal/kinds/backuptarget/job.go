package backuptarget

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// silenceLimit ends a round, which has no other deadline. It allows for one part of an S3 upload on a slow link.
const silenceLimit = 3 * time.Minute

var errSilent = fmt.Errorf("nothing has moved for %s", silenceLimit)

// job is a round that runs beside the passes. It never writes to the store.
type job struct {
	digest    string
	requestID string
	cancel    context.CancelCauseFunc
	// detached says that no pass waits any longer, so that the end needs a new one.
	detached atomic.Bool

	// ended is closed once result and err are set. A call into a hung file system cannot be cancelled, so the round
	// may go on even then, until returned is closed.
	ended, returned chan struct{}
	result          result
	err             error
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (c *controller) start(r *round) *job {
	ctx, cancel := context.WithCancelCause(context.Background())
	j := &job{
		digest: r.digest(), requestID: r.target.Status.LastChangeRequest.ID, cancel: cancel,
		ended: make(chan struct{}), returned: make(chan struct{}),
	}
	silence := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	r.archive.Moved = func() { silence.Reset(silenceLimit) }
	var failure error
	go func() {
		defer close(j.returned)
		defer silence.Stop()
		failure = r.run(ctx)
	}()
	c.Background(func(daemon context.Context) {
		defer context.AfterFunc(daemon, func() { cancel(context.Canceled) })()
		select {
		case <-j.returned:
			j.result = r.result
			j.err = failure
		case <-ctx.Done():
			awaitBriefly(j.returned)
		}
		if cause := context.Cause(ctx); cause != nil {
			j.err = cause
		}
		cancel(nil)
		close(j.ended)
		if j.detached.Load() && daemon.Err() == nil {
			c.Wake(Kind, r.target.Key())
		}
	})
	return j
}

func awaitBriefly(c chan struct{}) {
	select {
	case <-c:
	case <-time.After(jobWait):
	}
}
