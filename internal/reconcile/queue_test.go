package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so their sleeps take no time.

func startQueue(t *testing.T, workers int, period time.Duration, work func(context.Context, string) Result) *Queue {
	q := NewQueue(t.Context(), workers, period, work)
	t.Cleanup(q.Wait)
	return q
}

func TestBackOffDoublesAndIsCutShortByAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		calls := make(chan time.Duration)
		q := startQueue(t, 1, time.Hour, func(context.Context, string) Result {
			calls <- time.Since(start)
			return Retry
		})
		q.Wake("key", false)
		for _, second := range []time.Duration{0, 1, 3, 7, 15, 31, 61, 91} {
			assert.Equal(t, second*time.Second, <-calls)
		}
		synctest.Wait()
		q.ResetBackoff()
		assert.Equal(t, 92*time.Second, <-calls)
	})
}

func TestRepeatsAreSpreadOverThePeriodAndForgetNeverComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, period = 1000, 10 * time.Second
		var mu sync.Mutex
		calls := map[string][]time.Duration{}
		start := time.Now()
		q := startQueue(t, 2, period, func(_ context.Context, key string) Result {
			mu.Lock()
			defer mu.Unlock()
			calls[key] = append(calls[key], time.Since(start))
			if key == "forget" {
				return Forget
			}
			return Repeat
		})
		q.Wake("forget", false)
		for n := range keys / 2 {
			q.Wake(fmt.Sprint("woken", n), false)
			q.Recall(fmt.Sprint("recalled", n), Periodic)
		}
		time.Sleep(5 * period)
		mu.Lock()
		defer mu.Unlock()
		assert.Len(t, calls["forget"], 1)
		delete(calls, "forget")
		perSecond := map[time.Duration]int{}
		for _, times := range calls {
			require.GreaterOrEqual(t, len(times), 5)
			for i, at := range times[1:] {
				require.LessOrEqual(t, at-times[i], period)
				perSecond[at.Truncate(time.Second)]++
			}
		}
		assert.Less(t, slices.Max(slices.Collect(maps.Values(perSecond))), keys/4)
	})
}

func TestKeysThatHangHoldUpNeitherRequestsNorResyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var healthy atomic.Int32
		var hanging atomic.Bool
		q := startQueue(t, 2, time.Minute, func(ctx context.Context, key string) Result {
			if key == "healthy" {
				healthy.Add(1)
				return Repeat
			}
			if hanging.Load() {
				<-ctx.Done()
			}
			return Retry
		})
		for n := range 10 {
			q.Wake(fmt.Sprint(n), false)
		}
		synctest.Wait()
		hanging.Store(true)
		time.Sleep(time.Minute)
		waiting, busy := q.Depth(Failing)
		assert.Equal(t, []int{8, 2}, []int{waiting, busy})

		q.Wake("healthy", false)
		synctest.Wait()
		assert.EqualValues(t, 1, healthy.Load())
		time.Sleep(3 * time.Minute)
		assert.Greater(t, healthy.Load(), int32(3))
	})
}

func TestResetLeavesABackOffAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		q := startQueue(t, 1, time.Hour, func(context.Context, string) Result {
			calls.Add(1)
			return BackOff
		})
		q.Wake("key", false)
		for range 60 {
			q.ResetBackoff()
			time.Sleep(time.Second)
		}
		assert.InDelta(t, 7, calls.Load(), 2)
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
