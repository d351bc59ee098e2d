package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Daemons that share a store tell each other of news by PostgreSQL's notifications.

const (
	channel      = "airlift"
	eventsSignal = "events"
	// doubtSignal follows a commit without an answer, which may have stored news that nobody told of.
	doubtSignal = "doubt"
	signalRetry = time.Second
	// quietLimit is how long a listener waits before it makes sure that its connection lives.
	quietLimit = 10 * time.Second
)

// outbox holds the signals that are yet to be sent, each once.
type outbox struct {
	mu      sync.Mutex
	signals map[string]bool
	filled  chan struct{}
}

func (o *outbox) add(signals ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.signals == nil {
		o.signals = map[string]bool{}
	}
	for _, signal := range signals {
		o.signals[signal] = true
	}
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

func (o *outbox) take() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer clear(o.signals)
	return slices.Collect(maps.Keys(o.signals))
}

// Announce has Exchange send a short text to the other daemons. It does nothing in a store that is not shared.
func (s *Store) Announce(signal string) {
	if s.Shared() {
		s.shared.outbox.add(signal)
	}
}

// Exchange sends and receives signals until ctx ends. It calls missed whenever some may have gone unheard.
func (s *Store) Exchange(ctx context.Context, heard func(signal string), missed func()) {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { s.send(ctx) })
	for {
		_ = s.listen(ctx, heard, missed) // the heartbeat reports a database that is away
		if !pause(ctx) {
			return
		}
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(signalRetry):
		return true
	}
}

func (s *Store) send(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.shared.outbox.filled:
		}
		signals := s.shared.outbox.take()
		attempt, cancel := context.WithTimeout(ctx, sharedTimeout)
		_, err := s.reader.ExecContext(attempt, "SELECT pg_notify($1, $2 || ' ' || signal) FROM unnest($3::text[]) AS signal",
			channel, s.DaemonID(), signals)
		cancel()
		if err != nil && pause(ctx) {
			s.shared.outbox.add(signals...)
		}
	}
}

func (s *Store) listen(ctx context.Context, heard func(string), missed func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.shared.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for first := true; ; first = false {
		attempt, cancel := context.WithTimeout(ctx, quietLimit)
		_, err := conn.Exec(attempt, "LISTEN "+channel)
		cancel()
		if err != nil {
			return err
		}
		if isReadOnly(conn) {
			return errors.New("the server no longer takes writes")
		}
		if first {
			missed()
		}
		s.receive(ctx, conn, heard, missed)
	}
}

// receive returns at the first error or silence.
func (s *Store) receive(ctx context.Context, conn *pgx.Conn, heard func(string), missed func()) {
	for {
		waiting, cancel := context.WithTimeout(ctx, quietLimit)
		notification, err := conn.WaitForNotification(waiting)
		cancel()
		if err != nil {
			return
		}
		switch sender, signal, _ := strings.Cut(notification.Payload, " "); {
		case signal == doubtSignal:
			missed()
		case sender == s.DaemonID():
		case signal == eventsSignal:
			s.newEvents.notify()
		default:
			heard(signal)
		}
	}
}
