package test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const restWindow = 10 * time.Second

// daemonTime is the processor time that the daemon's threads have had.
func (s *site) daemonTime(t testing.TB) (total time.Duration) {
	threads := fmt.Sprintf("/proc/%d/task", s.daemon.Process.Pid)
	entries, err := os.ReadDir(threads)
	require.NoError(t, err)
	for _, thread := range entries {
		text, err := os.ReadFile(threads + "/" + thread.Name() + "/schedstat")
		require.NoError(t, err)
		nanoseconds, err := strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)
		require.NoError(t, err)
		total += time.Duration(nanoseconds)
	}
	return total
}

// hostTime is the processor time that all hosts have had.
func (s *site) hostTime(t testing.TB) time.Duration {
	used, err := s.ProcessorTime()
	require.NoError(t, err)
	return used
}

// measureRest has the converged cluster kv. Its hosts' own use, without a daemon, is taken off.
func (s *site) measureRest(b *testing.B, hosts []*lab.Host) {
	perHost := func(used time.Duration) float64 { return used.Seconds() * 1000 / float64(len(hosts)) }
	s.stop(b)
	before := s.hostTime(b)
	time.Sleep(2 * restWindow)
	idle := perHost(s.hostTime(b)-before) / 2

	s.serve(b, "--resync", "1s")
	s.nextResync(b, hosts...)
	measure(b, "rest", func(b *testing.B, all samples) {
		passes := s.metric(b, passCount)
		hostsBefore := s.hostTime(b)
		daemonBefore := s.daemonTime(b)
		time.Sleep(restWindow)
		onHosts := perHost(s.hostTime(b)-hostsBefore) - idle
		inDaemon := perHost(s.daemonTime(b) - daemonBefore)
		passes = s.metric(b, passCount) - passes
		all.add("ms/host/resync", onHosts/passes)
		all.add("daemon-ms/host/resync", inDaemon/passes)
		all.add("ms/idle-host/30s", idle*3)
	})

	s.stop(b)
	s.serve(b, "--resync", "30s")
	s.airlift(b, "wait", "etcd", "kv")
	measure(b, "watched", func(b *testing.B, all samples) {
		before := s.hostTime(b)
		time.Sleep(3 * restWindow)
		all.add("ms/host/30s", perHost(s.hostTime(b)-before)-3*idle)
	})
	measure(b, "notice", func(b *testing.B, all samples) {
		for unit, fault := range map[string]string{"s/stopped": "stop", "s/silent": "kill --signal=STOP"} {
			s.timeAlarm(b, all, unit, s.hostOfLeader(b, hosts), "systemctl "+fault+" airlift-etcd")
		}
	})
}

func (s *site) hostOfLeader(t testing.TB, hosts []*lab.Host) *lab.Host {
	for _, instance := range s.get(t, "etcd", "kv").Status.Instances {
		for _, host := range hosts {
			if instance.Role == "leader" && instance.PrivateIPv4 == host.IP() {
				return host
			}
		}
	}
	require.FailNow(t, "the status shows no leader")
	return nil
}

func (s *site) timeAlarm(b *testing.B, all samples, unit string, host *lab.Host, fault string) {
	time.Sleep(2 * time.Second) // an alarm right after a pass that followed one is ignored
	all.time(unit, func() {
		s.sh(b, host, fault)
		require.Eventually(b, func() bool { return s.get(b, "etcd", "kv").Status.State != reconciled },
			patience, 20*time.Millisecond)
	})
	s.await(b, "etcd", "kv", reconciled, "")
}
