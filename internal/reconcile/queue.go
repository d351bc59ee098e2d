package reconcile

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// Result tells a Queue when to work on a key again.
type Result int

// The results.
const (
	// Forget the key until it is woken.
	Forget Result = iota
	// Repeat after the queue's period.
	Repeat
	// Retry soon, and less soon after each further Retry.
	Retry
)

// Queue works on keys: never twice at once on the same key, and on a bounded number in all.
type Queue struct {
	ctx     context.Context
	work    func(context.Context, string) Result
	period  time.Duration
	slots   chan struct{}
	workers sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	timer *time.Timer
	// cancel is set while the key is worked on.
	cancel  context.CancelFunc
	woken   bool
	retries int
	ended   time.Time
}

// NewQueue returns a queue that works until ctx ends.
func NewQueue(ctx context.Context, workers int, period time.Duration, work func(context.Context, string) Result) *Queue {
	return &Queue{ctx: ctx, work: work, period: period, slots: make(chan struct{}, workers), entries: map[string]*entry{}}
}

// Wake has the key worked on now, or right after the work that is under way.
// With interrupt, that work's context is cancelled.
func (q *Queue) Wake(key string, interrupt bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	switch {
	case e == nil:
		e = &entry{}
		q.entries[key] = e
		e.timer = time.AfterFunc(0, func() { q.run(key, e) })
	case e.cancel != nil:
		e.woken = true
		if interrupt {
			e.cancel()
		}
	default:
		e.retries = 0
		e.timer.Reset(0)
	}
}

// Hasten cuts short the back-off of every failing key, since what it lacked may have come.
func (q *Queue) Hasten() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.entries {
		if e.retries == 0 {
			continue
		}
		e.retries = 1
		if e.cancel == nil {
			e.timer.Reset(time.Until(e.ended.Add(firstRetry)))
		}
	}
}

// Wait returns once the queue's context has ended and all work has returned.
func (q *Queue) Wait() {
	<-q.ctx.Done()
	// Once the lock has been held with the context ended, no more work can begin.
	q.mu.Lock()
	for _, e := range q.entries {
		e.timer.Stop()
	}
	q.mu.Unlock()
	q.workers.Wait()
}

func (q *Queue) run(key string, e *entry) {
	ctx, cancel := context.WithCancel(q.ctx)
	defer cancel()
	if !q.begin(key, e, cancel) {
		return
	}
	defer q.workers.Done()
	result := Forget
	select {
	case q.slots <- struct{}{}:
		result = q.work(ctx, key)
		<-q.slots
	case <-ctx.Done():
	}
	q.end(key, e, result)
}

func (q *Queue) begin(key string, e *entry, cancel context.CancelFunc) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	// A timer that was reset as it fired calls twice.
	if q.ctx.Err() != nil || q.entries[key] != e || e.cancel != nil {
		return false
	}
	e.cancel, e.woken = cancel, false
	q.workers.Add(1)
	return true
}

func (q *Queue) end(key string, e *entry, result Result) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e.cancel, e.ended = nil, time.Now()
	retries := e.retries
	e.retries = 0
	switch {
	case q.ctx.Err() != nil:
	case e.woken:
		e.timer.Reset(0)
	case result == Forget:
		delete(q.entries, key)
	case result == Repeat:
		// Keys that began together drift apart.
		e.timer.Reset(q.period - rand.N(q.period/10+1))
	default:
		e.retries = retries + 1
		e.timer.Reset(min(firstRetry<<min(retries, 8), lastRetry, q.period))
	}
}
