package hosts

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/agent"
)

// sshd keeps the accounts that OpenSSH does, and accepts the key "good".
type sshd struct {
	mu                   sync.Mutex
	startups, mostAtOnce int
	refusals             int
	penaltyEnd           time.Time
	mostOwed             time.Duration
}

func (s *sshd) logIn(key string) error {
	s.mu.Lock()
	s.startups++
	s.mostAtOnce = max(s.mostAtOnce, s.startups)
	s.mu.Unlock()
	time.Sleep(100 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startups--
	if key == "good" {
		return nil
	}
	s.refusals++
	owed := max(0, time.Until(s.penaltyEnd)) + 5*time.Second
	s.penaltyEnd = time.Now().Add(owed)
	s.mostOwed = max(s.mostOwed, owed)
	return agent.ErrKeyRefused
}

func (s *sshd) through(ctx context.Context, g *gate, key string) error {
	return g.pass(ctx, key, func() error { return s.logIn(key) })
}

func TestGateKeepsWithinWhatSshdTolerates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		var server sshd
		var machines sync.WaitGroup
		began := time.Now()
		for range 30 {
			machines.Go(func() { assert.NoError(t, server.through(t.Context(), g, "good")) })
		}
		machines.Wait()
		assert.Less(t, time.Since(began), time.Second)
		assert.Equal(t, handshakesAtOnce, server.mostAtOnce)

		for n := range 30 {
			machines.Go(func() {
				for time.Since(began) < time.Hour {
					assert.ErrorIs(t, server.through(t.Context(), g, fmt.Sprint("wrong-", n%5)), agent.ErrKeyRefused)
					time.Sleep(time.Second)
				}
			})
		}
		time.Sleep(time.Second)
		asked := time.Now()
		assert.NoError(t, server.through(t.Context(), g, "good"))
		assert.Less(t, time.Since(asked), time.Second, "a key that works does not wait for the others")
		machines.Wait()
		assert.Less(t, server.mostOwed, 15*time.Second)
		assert.Less(t, server.refusals, 5*30, "each key is tried every three minutes in the end")
	})
}

func TestOperatorsCheckTriesARefusedKeyAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		var server sshd
		assert.Error(t, server.through(t.Context(), g, "wrong"))
		assert.Error(t, server.through(t.Context(), g, "wrong"))
		assert.Equal(t, 1, server.refusals)
		assert.Error(t, server.through(impatient(t.Context()), g, "wrong"))
		assert.Equal(t, 2, server.refusals)
	})
}
