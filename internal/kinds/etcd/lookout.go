package etcd

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/reconcile"
)

const (
	// With these two, a member that has gone silent shows in the status within five seconds.
	watchPeriod = 2 * time.Second
	// WatchTimeout is how long a watched member may take to answer.
	WatchTimeout = 2500 * time.Millisecond
	// watchShare stretches the period in a large fleet, so that a daemon asks at most a thousand members a second.
	watchShare = time.Millisecond
)

// lookout watches the members of all clusters between their passes.
type lookout struct {
	dialer  Dialer
	watched atomic.Int64
}

type watchedMember struct {
	hosting.Allocation
	endpoint Endpoint
}

// watchMembers leaves a cluster alone while a job may stall its members.
func (c *cluster) watchMembers() reconcile.WatchFunc {
	var members []watchedMember
	for _, m := range c.members {
		// A relay is a process and one of the host's few sessions, which is too much to hold for this.
		if c.seen.Member(m.key).Healthy && m.figures.known && !m.Conn().Relays() {
			members = append(members, watchedMember{m.Allocation, m.endpoint(metricsPort(), nil)})
		}
	}
	if len(members) == 0 || c.memory.job != nil {
		return nil
	}
	l := c.lookout
	return func(ctx context.Context) reconcile.Alarm { return l.watch(ctx, members) }
}

func (l *lookout) watch(ctx context.Context, members []watchedMember) (alarm reconcile.Alarm) {
	count := int64(len(members))
	period := max(watchPeriod, time.Duration(l.watched.Add(count))*watchShare)
	defer l.watched.Add(-count)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first sync.Once
	var watching sync.WaitGroup
	for _, m := range members {
		watching.Go(func() {
			err := l.dialer.Watch(ctx, m.endpoint, period)
			first.Do(func() { alarm = m.alarm(err) })
			cancel()
		})
	}
	watching.Wait()
	return alarm
}

func (m watchedMember) alarm(cause error) reconcile.Alarm {
	return reconcile.Alarm{
		Fault: m.Attribute(condition.Wrap(condition.Unhealthy, cause)),
		Amend: func(observed any) {
			status, _ := observed.(*Status)
			if status == nil {
				return
			}
			for i, instance := range status.Instances {
				if instance.MachineID == m.Machine.ID {
					status.Instances[i].Health = Unhealthy
					status.Instances[i].Role = ""
				}
			}
		},
	}
}
