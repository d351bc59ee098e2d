package reconcile

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// These tests run on synctest's clock, so their sleeps take no time.

func startQueue(t *testing.T, workers int, period time.Duration, work func(context.Context, string) Result) *Queue {
	q := NewQueue(t.Context(), workers, period, work)
	t.Cleanup(q.Wait)
	return q
}

func TestBackOffDoublesAndIsCutShortByHasten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, calls := time.Now(), make(chan time.Duration)
		q := startQueue(t, 1, time.Hour, func(context.Context, string) Result {
			calls <- time.Since(start)
			return Retry
		})
		q.Wake("key", false)
		for _, second := range []time.Duration{0, 1, 3, 7, 15, 31, 61, 91} {
			assert.Equal(t, second*time.Second, <-calls)
		}
		synctest.Wait()
		q.Hasten()
		assert.Equal(t, 92*time.Second, <-calls)
	})
}

func TestRepeatComesWithinThePeriodAndForgetNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var repeated, forgotten atomic.Int32
		q := startQueue(t, 2, 10*time.Second, func(_ context.Context, key string) Result {
			if key == "forget" {
				forgotten.Add(1)
				return Forget
			}
			repeated.Add(1)
			return Repeat
		})
		q.Wake("repeat", false)
		q.Wake("forget", false)
		time.Sleep(51 * time.Second)
		assert.EqualValues(t, 6, repeated.Load())
		assert.EqualValues(t, 1, forgotten.Load())
	})
}

func TestWakesDuringWorkBecomeOneMorePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun, interrupted atomic.Int32
		q := startQueue(t, 4, time.Hour, func(ctx context.Context, _ string) Result {
			begun.Add(1)
			select {
			case <-ctx.Done():
				interrupted.Add(1)
			case <-time.After(time.Minute):
			}
			return Forget
		})
		for range 3 {
			q.Wake("key", false)
			synctest.Wait()
		}
		assert.EqualValues(t, 1, begun.Load())
		q.Wake("key", true)
		time.Sleep(time.Hour)
		assert.EqualValues(t, 2, begun.Load())
		assert.EqualValues(t, 1, interrupted.Load())
	})
}

func TestWorkersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		q := startQueue(t, 3, time.Hour, func(context.Context, string) Result {
			begun.Add(1)
			time.Sleep(time.Second)
			return Forget
		})
		for i := range 10 {
			q.Wake(fmt.Sprint(i), false)
		}
		synctest.Wait()
		assert.EqualValues(t, 3, begun.Load())
		time.Sleep(time.Minute)
		assert.EqualValues(t, 10, begun.Load())
	})
}
