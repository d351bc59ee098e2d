package admission

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func TestChecksEndWithTheirRequestAndLeavingBuysNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Service
		user := resource.Actor{ID: "a"}
		ctx, leave := context.WithCancel(t.Context())
		release := make(chan struct{})
		slow := func() {
			leave()
			<-release
		}
		late := func() { t.Error("a check began after its request had ended") }
		require.ErrorIs(t, s.runChecks(ctx, user, []func(){slow, late}), context.Canceled)

		next := make(chan error, 1)
		go func() { next <- s.runChecks(t.Context(), user, []func(){func() {}}) }()
		synctest.Wait()
		assert.Empty(t, next, "the abandoned check still has the user's turn")
		require.ErrorIs(t, s.runChecks(ctx, user, []func(){late}), context.Canceled)
		require.NoError(t, s.runChecks(t.Context(), resource.Actor{ID: "b"}, []func(){func() {}}))

		close(release)
		require.NoError(t, <-next)
	})
}

func TestNoCheckBeginsPastTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Service
		slow := func() { time.Sleep(prepareBudget * 3 / 4) }
		err := s.runChecks(t.Context(), resource.Actor{}, []func(){slow, slow, slow})
		assert.ErrorContains(t, err, "only 2 of the request's 3 new keys and policies")
	})
}

func TestPanicInACheckFailsOnlyItsRequest(t *testing.T) {
	var s Service
	err := s.runChecks(t.Context(), resource.Actor{}, []func(){func() { panic("a bad length") }})
	require.ErrorContains(t, err, "a bad length")
	assert.NoError(t, s.runChecks(t.Context(), resource.Actor{}, []func(){func() {}}))
}
