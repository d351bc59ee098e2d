package hosts

import (
	"sync"
	"time"
)

// shared holds values by key for as long as they are in use, and for a while after.
type shared[T any] struct {
	linger time.Duration
	// create must be quick. discard, if set, is called once a value is dropped.
	create  func() T
	discard func(T)

	mu      sync.Mutex
	entries map[string]*sharedEntry[T]
}

type sharedEntry[T any] struct {
	value  T
	users  int
	expiry *time.Timer
}

// use returns the key's value. The caller must call done once.
func (s *shared[T]) use(key string) (value T, done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[string]*sharedEntry[T]{}
	}
	entry := s.entries[key]
	if entry == nil {
		entry = &sharedEntry[T]{value: s.create()}
		entry.expiry = time.AfterFunc(s.linger, func() { s.dropIfUnused(key, entry) })
		s.entries[key] = entry
	}
	entry.users++
	return entry.value, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		entry.users--
		entry.expiry.Reset(s.linger)
	}
}

func (s *shared[T]) dropIfUnused(key string, entry *sharedEntry[T]) {
	s.mu.Lock()
	unused := entry.users == 0 && s.entries[key] == entry
	if unused {
		delete(s.entries, key)
	}
	s.mu.Unlock()
	if unused && s.discard != nil {
		s.discard(entry.value)
	}
}
