package test

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

func (s *site) instance(t testing.TB, test func(instanceStatus) bool) instanceStatus {
	t.Helper()
	instances := s.get(t, "etcd", "kv").Status.Instances
	i := slices.IndexFunc(instances, test)
	require.NotEqual(t, -1, i, instances)
	return instances[i]
}

func (s *site) hostOf(t testing.TB, id string) *lab.Host {
	t.Helper()
	host, err := s.Host(s.instance(t, func(i instanceStatus) bool { return i.ID == id }).Machine)
	require.NoError(t, err)
	return host
}

// lead makes the instance the leader, and waits until the status shows it.
func (s *site) lead(t testing.TB, id string) {
	t.Helper()
	members, err := s.etcdctl(t, "", "member", "list")
	require.NoError(t, err)
	memberID := regexp.MustCompile(`(?m)^(\w+), started, ` + strings.ToLower(id) + ",").FindStringSubmatch(members)[1]
	eventually(t, func(c *assert.CollectT) {
		_, err := s.etcdctl(c, "", "move-leader", memberID)
		require.NoError(c, err)
		assert.True(c, slices.ContainsFunc(s.get(c, "etcd", "kv").Status.Instances, func(i instanceStatus) bool { return i.ID == id && i.Role == "leader" }))
	})
}

// steps returns those that the daemon has logged, past the first few.
func (s *site) steps(skip int) (steps []string) {
	for _, found := range regexp.MustCompile(`msg=step .* step="(.*)"`).FindAllStringSubmatch(s.log(), -1) {
		steps = append(steps, found[1])
	}
	return steps[skip:]
}

func TestResizeUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	specs := []lab.HostSpec{vm(1), vm(2), vm(3), vm(4), vm(5), vm(6), vm(7)}
	for i := 4; i < len(specs); i++ {
		specs[i].Address = netip.MustParsePrefix("10.20.2.0/24")
	}
	hosts := s.boot(t, specs...)
	bare := s.footprint(t, hosts[0])
	s.serve(t, "--resync", "5s")
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("a")))
	clients := s.startTraffic(t, hosts)

	pids := map[string]string{}
	for _, ids := range []string{"a", "abE", "FcabE", "abcdEFG", "bcdEF", "cEF", "F"} {
		if ids == "bcdEF" || ids == "F" {
			s.lead(t, map[string]string{"bcdEF": "a", "F": "c"}[ids])
		}
		require.NoError(t, s.tryApply(kv(ids)), ids)
		clients.awaitWrites(t)
		for _, id := range strings.Split(ids, "") {
			pid := s.pid(t, s.hostOf(t, id), etcdUnit)
			if pids[id] == "" {
				pids[id] = pid
			}
			assert.Equal(t, pids[id], pid, "instance %s was restarted on the way to %s", id, ids)
		}
		members, err := clients.MemberList(s.ctx)
		require.NoError(t, err)
		assert.Len(t, members.Members, len(ids))
	}
	clients.verify(t)
	s.requireServing(t, 1)
	assert.Contains(t, s.steps(0), "moving leadership away from instance a on vm-1 (10.20.1.11)")
	s.assertFootprint(t, hosts[0], bare)
	assert.Equal(t, 1, strings.Count(s.airlift(t, "get", "machines"), `Etcd "kv"`))
}

// executioner kills the daemon each time that it announces a step for the first time, and so has just finished the one before.
type executioner struct {
	sync.Mutex
	seen   map[string]bool
	kill   func()
	killed chan string
}

func (e *executioner) Write(text []byte) (int, error) {
	e.Lock()
	defer e.Unlock()
	for _, found := range regexp.MustCompile(`step="(.*)"`).FindAllStringSubmatch(string(text), -1) {
		if step := found[1]; !e.seen[step] && e.kill != nil {
			e.kill()
			e.seen[step], e.kill = true, nil
			e.killed <- step
		}
	}
	return len(text), nil
}

func TestKillAfterEachStepOfAResize(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	bare := s.footprint(t, hosts[0])
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("a")))
	clients := s.startTraffic(t, hosts)

	for _, change := range []struct {
		ids   string
		kinds []string
	}{
		{"abc", []string{"updating the owner mark", "finding a VM", "preparing", "adding", "starting the learner", "promoting", "opening"}},
		{"c", []string{"updating the owner mark", "removing", "wiping and releasing", "moving leadership"}},
	} {
		s.lead(t, "a")
		// Paused, so that the change is stored and none of it is done before the watch begins.
		s.airlift(t, "pause", "etcd", "kv")
		s.submit(t, kv(change.ids))
		s.kill(t)
		killedAt := s.killAtEachStep(t, "", "resume", "etcd", "kv")
		for _, kind := range change.kinds {
			assert.True(t, slices.ContainsFunc(killedAt, func(step string) bool { return strings.HasPrefix(step, kind) }), "%q in %q", kind, killedAt)
		}
		assert.Equal(t, reconciled, s.get(t, "etcd", "kv").Status.LastChangeRequest.State)
		s.requireServing(t, len(change.ids))
	}
	clients.verify(t)
	s.assertFootprint(t, hosts[0], bare)
}

// killAtEachStep gives a command, and restarts the daemon until kv is Reconciled. It returns the steps at which it was killed.
func (s *site) killAtEachStep(t *testing.T, stdin string, command ...string) (killedAt []string) {
	t.Helper()
	e := &executioner{seen: map[string]bool{}, killed: make(chan string, 1)}
	arm := func() {
		e.Lock()
		defer e.Unlock()
		s.startDaemon(t, e)
		process := s.daemon.Process
		e.kill = func() { _ = process.Kill() }
	}
	arm()
	eventually(t, func(c *assert.CollectT) { s.airlift(c, "get", "folder") })
	// The first kill may cut off the command's reply, so only its effect counts.
	var commanding sync.WaitGroup
	defer commanding.Wait()
	commanding.Go(func() { _, _ = s.try(stdin, airliftPath, command...) })
	for done := false; !done; {
		require.Less(t, len(killedAt), 100)
		eventually(t, func(c *assert.CollectT) {
			select {
			case step := <-e.killed:
				_ = s.daemon.Wait()
				killedAt = append(killedAt, step)
				arm()
			default:
				// The daemon is not asked while it starts, since the CLI would wait for it.
				require.Regexp(c, `kind=Etcd name=kv state=Reconciled message=""\n$`, lastLineAbout(s.log(), "kind=Etcd"))
				require.NotEmpty(c, killedAt)
				done = true
			}
		})
	}
	e.Lock()
	defer e.Unlock()
	e.kill = nil
	return killedAt
}

func lastLineAbout(log, subject string) (last string) {
	for line := range strings.Lines(log) {
		if strings.Contains(line, subject) {
			last = line
		}
	}
	return last
}
