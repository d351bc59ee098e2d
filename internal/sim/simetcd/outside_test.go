package simetcd_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/sim"
)

func closeClientPort(m *sim.Machine) { m.ClosedPorts = []int{2379} }

func TestLoneMemberIsTriedFromOutside(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, 1)
		s.On("vm-1", func(m *sim.Machine) { m.BehindJump = true })
		s.On("vm-1", closeClientPort)
		s.apply("a", "")
		s.AwaitReconciled(kv())
		assert.Equal(s, condition.Warning, s.AwaitCondition(kv(), condition.NotCheckedFromOutside).Severity)

		s.Register(2, "")
		closed := s.AwaitCondition(kv(), condition.PortClosed)
		assert.Equal(s, condition.Fault, closed.Severity)
		assert.Contains(s, closed.Message, "cannot be reached from 10.20.1.12")
		s.On("vm-1", func(m *sim.Machine) { m.ClosedPorts = nil })
		s.AwaitReconciled(kv())
		assert.Empty(s, s.Get(kv()).Status.Conditions)

		s.On("vm-1", closeClientPort)
		s.AwaitCondition(kv(), condition.PortClosed)
		s.Apply(
			"%s",
			strings.Replace(manifest("a", ""), "name: kv", "name: kv, labels: {"+service.SkipOutsideLabel+": x}", 1),
		)
		s.AwaitReconciled(kv())
	})
}

func TestClosedPortOfOneMemberIsAWarning(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		s.onHostOf("b", closeClientPort)
		assert.Equal(s, "vm-2", s.AwaitCondition(kv(), condition.PortClosed).Host)
		time.Sleep(time.Minute)
		assert.True(s, s.Get(kv()).Reconciled())
	})
}
