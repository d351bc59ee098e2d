package reconcile

import (
	"container/list"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"airlift.example/airlift/internal/store"
)

const (
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
	pollPeriod = 5 * time.Second
	// skippedRetries makes the first one after Linger come in eight seconds.
	skippedRetries = 3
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
	// BackOff is Retry for a fault that no other key's progress can fix, so ResetBackoff leaves it alone.
	BackOff
	// Linger is BackOff that leaves out the first retries, for a key that is about to be woken.
	Linger
	// Poll at a steady, short period, for work that advances by itself.
	Poll
)

// Lane is why a key is due. Each has workers of its own, so that hosts that hang hold up neither requests nor resyncs.
type Lane string

// The lanes.
const (
	Woken    Lane = "request"
	Periodic Lane = "resync"
	Failing  Lane = "retry"
)

// Queue works on keys: never twice at once on the same key, and on a bounded number in each lane.
type Queue struct {
	ctx     context.Context
	work    func(context.Context, string) Result
	period  time.Duration
	width   int
	workers sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
	// retrying holds the entries that ResetBackoff is for.
	retrying map[*entry]bool
	lanes    map[Lane]*lane
}

type lane struct {
	waiting list.List
	busy    int
}

type entry struct {
	key   string
	lane  Lane
	timer *time.Timer
	// place is set while it waits in its lane, and cancel while it is worked on.
	place   *list.Element
	cancel  context.CancelFunc
	woken   bool
	retries int
	ended   time.Time
}

// NewQueue returns a queue that works until ctx ends, with that many workers in each lane.
func NewQueue(
	ctx context.Context,
	workers int,
	period time.Duration,
	work func(context.Context, string) Result,
) *Queue {
	return &Queue{
		ctx: ctx, work: work, period: period, width: workers, entries: map[string]*entry{}, retrying: map[*entry]bool{},
		lanes: map[Lane]*lane{Woken: {}, Periodic: {}, Failing: {}},
	}
}

// Wake has the key worked on now, or right after the work that is under way.
// With interrupt, that work's context is cancelled.
func (q *Queue) Wake(key string, interrupt bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entry(key)
	if e.cancel == nil {
		e.retries = 0
		q.enqueue(e, Woken)
		return
	}
	e.woken = true
	if interrupt {
		e.cancel()
	}
}

// Recall is Wake for a key about which nothing is new. In the lane Periodic it is due at some moment of the next
// period.
func (q *Queue) Recall(key string, in Lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch e := q.entry(key); {
	case e.cancel != nil:
		e.woken = true
	case e.place != nil:
	case in == Periodic:
		q.schedule(e, in, rand.N(q.period))
	default:
		q.enqueue(e, in)
	}
}

// Hasten brings a key's next resync or retry forward to now. It uses the lane of resyncs, since a fault of the whole
// network hastens every key, which must not hold up requests.
func (q *Queue) Hasten(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.entry(key); e.cancel == nil && (e.place == nil || e.lane == Failing) {
		q.enqueue(e, Periodic)
	}
}

// ResetBackoff cuts short the back-off of every key that is to Retry, since what it lacked may have come.
func (q *Queue) ResetBackoff() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for e := range q.retrying {
		e.retries = min(e.retries, 1)
		if e.cancel == nil && e.place == nil {
			q.schedule(e, Failing, time.Until(e.ended.Add(firstRetry)))
			delete(q.retrying, e)
		}
	}
}

// Depth returns how many keys of a lane are due and wait for a worker, and how many have one.
func (q *Queue) Depth(of Lane) (waiting, busy int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes[of].waiting.Len(), q.lanes[of].busy
}

// Wait returns once the queue's context has ended and all work has returned.
func (q *Queue) Wait() {
	<-q.ctx.Done()
	// Once the lock has been held with the context ended, no more work can begin.
	q.mu.Lock()
	for _, e := range q.entries {
		e.stopTimer()
	}
	q.mu.Unlock()
	q.workers.Wait()
}

func (q *Queue) entry(key string) *entry {
	if q.entries[key] == nil {
		q.entries[key] = &entry{key: key}
	}
	return q.entries[key]
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

func (q *Queue) schedule(e *entry, in Lane, after time.Duration) {
	e.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if e.timer == timer { // it may have been stopped as it fired
			q.enqueue(e, in)
		}
	})
	e.timer = timer
}

func (q *Queue) enqueue(e *entry, in Lane) {
	e.stopTimer()
	if e.place != nil {
		if e.lane == in {
			return
		}
		q.lanes[e.lane].waiting.Remove(e.place)
	}
	e.lane = in
	e.place = q.lanes[in].waiting.PushBack(e)
	q.dispatch(q.lanes[in])
}

func (q *Queue) dispatch(l *lane) {
	for l.busy < q.width && l.waiting.Len() > 0 && q.ctx.Err() == nil {
		e := l.waiting.Remove(l.waiting.Front()).(*entry)
		ctx, cancel := context.WithCancel(q.ctx)
		if e.lane != Woken {
			ctx = store.LowPriority(ctx)
		}
		e.place = nil
		e.cancel = cancel
		e.woken = false
		l.busy++
		q.workers.Go(func() {
			defer cancel()
			q.end(e, l, q.work(ctx, e.key))
		})
	}
}

func (q *Queue) end(e *entry, l *lane, result Result) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.dispatch(l)
	l.busy--
	retries := e.retries
	e.cancel = nil
	e.ended = time.Now()
	e.retries = 0
	delete(q.retrying, e)
	switch {
	case q.ctx.Err() != nil:
	case e.woken:
		q.enqueue(e, Woken)
	case result == Forget:
		delete(q.entries, e.key)
	case result == Poll:
		q.schedule(e, Failing, min(pollPeriod, q.period))
	case result == Repeat && e.lane == Periodic:
		q.schedule(e, Periodic, q.period-rand.N(q.period/10+1))
	case result == Repeat:
		// Keys that were woken together, or recovered together, are spread over the period.
		q.schedule(e, Periodic, q.period-rand.N(q.period*9/10+1))
	default:
		if result == Linger {
			retries = max(retries, skippedRetries)
		}
		e.retries = retries + 1
		if result == Retry {
			q.retrying[e] = true
		}
		wait := min(firstRetry<<min(retries, 8), lastRetry, q.period)
		if result == BackOff {
			wait -= rand.N(wait/2 + 1)
		}
		q.schedule(e, Failing, wait)
	}
}
