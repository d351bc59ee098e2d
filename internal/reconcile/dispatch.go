package reconcile

import (
	"context"
	"strings"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// What daemons that share a store announce: resetBackoffSignal alone, or one of the others with a kind and an id.
const (
	resetBackoffSignal = "hasten"
	wakeSignal         = "wake"
	interruptSignal    = "interrupt"
)

// lightFactor gives more workers to the kinds that run nothing on hosts, whose passes mostly wait.
const lightFactor = 16

func (l *Loop) startQueues(ctx context.Context) {
	l.queues = map[string]*Queue{}
	for _, kind := range l.Store.Kinds() {
		workers := l.Workers
		if !kind.Hosted {
			workers *= lightFactor
		}
		l.queues[kind.Name] = NewQueue(ctx, workers, l.Resync, func(ctx context.Context, id string) Result {
			afterAlarm := l.watches.end(id)
			return l.Coordinator.Hold(ctx, id, signal(wakeSignal, kind.Name, id), func(ctx context.Context) Result {
				return l.work(ctx, id, afterAlarm)
			})
		})
	}
}

func signal(words ...string) string { return strings.Join(words, " ") }

// Resume queues every stored resource that may need a pass.
func (l *Loop) Resume(ctx context.Context) error {
	all, err := store.Fetch(ctx, l.Store, (*store.Tx).Briefs)
	for _, b := range all {
		switch q := l.queues[b.Kind]; {
		case b.Asked:
			q.Recall(b.ID, Woken)
		case b.State != resource.Reconciled:
			q.Recall(b.ID, Failing)
		case l.Controllers[b.Kind] != nil:
			q.Recall(b.ID, Periodic)
		}
	}
	return err
}

// Changed tells the loop of an accepted change.
func (l *Loop) Changed(r *resource.Resource) {
	if r.Deleting() {
		l.tell(interruptSignal, r.Kind, r.Key())
	} else {
		l.Wake(r.Kind, r.Key())
	}
	l.ResetBackoff()
}

// Wake asks for a pass over a resource, by whichever daemon has it.
func (l *Loop) Wake(kind, id string) { l.tell(wakeSignal, kind, id) }

// ResetBackoff is Queue.ResetBackoff for all resources.
func (l *Loop) ResetBackoff() { l.tell(resetBackoffSignal) }

func (l *Loop) tell(words ...string) {
	l.Heard(signal(words...))
	l.Store.Announce(signal(words...))
}

// Heard acts on what a daemon has announced. It ignores what it does not know.
func (l *Loop) Heard(text string) {
	if words := strings.Fields(text); len(words) == 3 && l.queues[words[1]] != nil {
		l.queues[words[1]].Wake(words[2], words[0] == interruptSignal)
	} else if text == resetBackoffSignal {
		for _, q := range l.queues {
			q.ResetBackoff()
		}
	}
}

// Depth is Queue.Depth for a kind.
func (l *Loop) Depth(kind string, of Lane) (waiting, busy int) { return l.queues[kind].Depth(of) }

// Wait returns once the loop's context has ended and all passes have returned.
func (l *Loop) Wait() {
	for _, q := range l.queues {
		q.Wait()
	}
	l.watches.running.Wait()
}
