package login

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/kinds/machine"
)

// signerIdle is how long an opened key is kept after its last use.
const signerIdle = time.Hour

// signers opens each key once. A passphrase can take many seconds, which every hop of every attempt to reach every
// Machine would otherwise spend. Its zero value is ready.
type signers struct {
	mu    sync.Mutex
	byKey map[[sha256.Size]byte]*openingKey
}

type openingKey struct {
	ready  chan struct{}
	signer ssh.Signer
	err    error
	expiry *time.Timer
}

// open returns when ctx ends, although the work cannot be interrupted. The next caller gets its result.
func (s *signers) open(ctx context.Context, key machine.KeySpec) (ssh.Signer, error) {
	opening := s.begin(key)
	select {
	case <-opening.ready:
		return opening.signer, opening.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *signers) begin(key machine.KeySpec) *openingKey {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", key.PrivateKey, key.Passphrase))
	s.mu.Lock()
	defer s.mu.Unlock()
	if opening := s.byKey[digest]; opening != nil {
		opening.expiry.Reset(signerIdle)
		return opening
	}
	opening := &openingKey{ready: make(chan struct{})}
	opening.expiry = time.AfterFunc(signerIdle, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byKey, digest)
	})
	if s.byKey == nil {
		s.byKey = map[[sha256.Size]byte]*openingKey{}
	}
	s.byKey[digest] = opening
	go func() {
		defer close(opening.ready)
		opening.signer, opening.err = key.Signer()
	}()
	return opening
}
