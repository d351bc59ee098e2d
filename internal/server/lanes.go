package server

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// lanes bound the bodies that one listener has in memory. Small bodies have a lane of their own and join it only
// once they have arrived, so no upload can delay them.
type lanes struct {
	small, large *lane
	// relayed is for large bodies whose work is done by further requests, which must not wait for them.
	relayed *lane
	// working admits one large body at a time to being decoded and carried out, which takes several times its size.
	working *semaphore.Weighted
}

func newLanes() *lanes {
	return &lanes{small: newLane(8, 32), large: newLane(1, 2), relayed: newLane(1, 2), working: semaphore.NewWeighted(1)}
}

// lane gives out turns, first come first served. No user gets all of them.
type lane struct {
	perUser int64
	turns   *semaphore.Weighted

	mu    sync.Mutex
	users map[string]*userTurns
}

// userTurns exists while the user has requests in the lane.
type userTurns struct {
	turns    *semaphore.Weighted
	requests int
}

func newLane(perUser, total int64) *lane {
	return &lane{perUser: perUser, turns: semaphore.NewWeighted(total), users: map[string]*userTurns{}}
}

// enter waits for a turn. A user's requests queue among themselves first, so that their number delays nobody else.
func (l *lane) enter(ctx context.Context, userID string) (release func(), err error) {
	user := l.join(userID)
	if err := user.turns.Acquire(ctx, 1); err != nil {
		l.leave(userID)
		return nil, err
	}
	releaseUser := func() {
		user.turns.Release(1)
		l.leave(userID)
	}
	if err := l.turns.Acquire(ctx, 1); err != nil {
		releaseUser()
		return nil, err
	}
	return func() {
		l.turns.Release(1)
		releaseUser()
	}, nil
}

func (l *lane) join(userID string) *userTurns {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users[userID] == nil {
		l.users[userID] = &userTurns{turns: semaphore.NewWeighted(l.perUser)}
	}
	l.users[userID].requests++
	return l.users[userID]
}

func (l *lane) leave(userID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users[userID].requests--
	if l.users[userID].requests == 0 {
		delete(l.users, userID)
	}
}
