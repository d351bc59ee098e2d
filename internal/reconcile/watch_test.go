package reconcile_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
)

func (r rig) endPassWithAlarmAfter(delay time.Duration) {
	r.finishPass(func(pass *reconcile.Pass) error {
		pass.Watch(func(ctx context.Context) reconcile.Alarm {
			select {
			case <-ctx.Done():
			case <-time.After(delay):
			}
			return reconcile.Alarm{Fault: errors.New("it is silent"), Amend: func(any) {}}
		})
		return nil
	})
}

func TestAlarmShowsWhileItsPassHangs(t *testing.T) {
	withRig(t, func(r rig) {
		r.submit("")
		r.endPassWithAlarmAfter(2 * time.Second)
		assert.Equal(t, resource.Reconciled, r.status().State)
		time.Sleep(3 * time.Second)
		assert.Equal(t, resource.Reconciling, r.status().State)
		assert.Equal(t, "it is silent", r.status().Message)

		began := time.Now()
		r.endPassWithAlarmAfter(time.Hour)
		assert.Zero(t, time.Since(began), "the pass was waiting already")
		assert.Equal(t, resource.Reconciled, r.status().State)
		assert.Empty(t, r.status().Conditions)
		r.endPass(nil)
		assert.Equal(t, resource.Reconciled, r.status().State, "a watch that a pass has ended gives no alarm")
	})
}

func TestWatchThatContradictsEachPassIsIgnored(t *testing.T) {
	withRig(t, func(r rig) {
		r.submit("")
		r.endPassWithAlarmAfter(0)
		assert.Equal(t, resource.Reconciling, r.status().State)
		r.endPassWithAlarmAfter(0)
		assert.Equal(t, resource.Reconciled, r.status().State)
	})
}
