package test

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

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

// lead makes the instance the leader.
func (s *site) lead(t testing.TB, id string) {
	t.Helper()
	members, err := s.etcdctl(t, "", "member", "list")
	require.NoError(t, err)
	memberID := regexp.MustCompile(`(?m)^(\w+), started, ` + strings.ToLower(id) + ",").FindStringSubmatch(members)[1]
	eventually(t, func(c *assert.CollectT) {
		_, err := s.etcdctl(c, "", "move-leader", memberID)
		require.NoError(c, err)
	})
}

// steps returns those that the daemon has logged, past the first few.
func (s *site) steps(skip int) (steps []string) {
	for _, found := range regexp.MustCompile(`msg=step .* step="(.*)"`).FindAllStringSubmatch(s.log(), -1) {
		steps = append(steps, found[1])
	}
	return steps[skip:]
}

// resize is one request. If leader is set, that instance leads when the request comes.
type resize struct{ ids, leader string }

func TestResizeUnderLoad(t *testing.T) {
	t.Parallel()
	resizeUnderLoad(t, "abE", []resize{{ids: "a"}, {ids: "abE"}, {ids: "E", leader: "a"}})
}

func TestResizeToSevenUnderLoad(t *testing.T) {
	requireLong(t)
	t.Parallel()
	resizeUnderLoad(t, "abcdEFG", []resize{
		{ids: "a"}, {ids: "abE"}, {ids: "FcabE"}, {ids: "abcdEFG"},
		{ids: "bcdEF", leader: "a"}, {ids: "cEF"}, {ids: "F", leader: "c"},
	})
}

// resizeUnderLoad boots a host for each of the instances, and takes the cluster from a alone through the requests.
func resizeUnderLoad(t *testing.T, instances string, requests []resize) {
	s := newSite(t)
	var specs []lab.HostSpec
	for i, id := range instances {
		spec := vm(i + 1)
		if unicode.IsUpper(id) {
			spec.Address = netip.MustParsePrefix("10.20.2.0/24")
		}
		specs = append(specs, spec)
	}
	hosts := s.boot(t, specs...)
	bare := s.footprint(t, hosts[0])
	s.serve(t)
	s.register(t, hosts...)
	require.NoError(t, s.tryApply(kv("a")))
	clients := s.startTraffic(t, hosts)

	pids := map[string]string{}
	for _, request := range requests {
		ids := request.ids
		if request.leader != "" {
			s.lead(t, request.leader)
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

// stepKiller kills the daemon each time that it announces a step for the first time, and so has just finished the one
// before.
type stepKiller struct {
	sync.Mutex
	seen   map[string]bool
	kill   func()
	killed chan string
}

func (e *stepKiller) Write(text []byte) (int, error) {
	e.Lock()
	defer e.Unlock()
	for _, found := range regexp.MustCompile(`step="(.*)"`).FindAllStringSubmatch(string(text), -1) {
		step := found[1]
		if !e.seen[step] && e.kill != nil {
			e.kill()
			e.seen[step], e.kill = true, nil
			e.killed <- step
		}
	}
	return len(text), nil
}

func TestKillAfterEachStepOfAResize(t *testing.T) {
	requireLong(t)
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
		{"abc", []string{"updating the owner mark", "finding a VM", "preparing", "adding", "starting the learner",
			"promoting", "opening"}},
		{"c", []string{"updating the owner mark", "removing", "wiping and releasing", "moving leadership"}},
	} {
		s.lead(t, "a")
		// Paused, so that the change is stored and none of it is done before the watch begins.
		s.airlift(t, "pause", "etcd", "kv")
		s.submit(t, kv(change.ids))
		s.kill(t)
		killedAt := s.killAtEachStep(t, "", "resume", "etcd", "kv")
		for _, kind := range change.kinds {
			assert.True(t, slices.ContainsFunc(killedAt, func(step string) bool {
				return strings.HasPrefix(step, kind)
			}), "%q in %q", kind, killedAt)
		}
		assert.Equal(t, reconciled, s.get(t, "etcd", "kv").Status.LastChangeRequest.State)
		s.requireServing(t, len(change.ids))
	}
	clients.verify(t)
	s.assertFootprint(t, hosts[0], bare)
}

// killAtEachStep gives a command, and restarts the daemon until kv is Reconciled. It returns the steps at which it
// was killed.
func (s *site) killAtEachStep(t *testing.T, stdin string, command ...string) (killedAt []string) {
	t.Helper()
	e := &stepKiller{seen: map[string]bool{}, killed: make(chan string, 1)}
	arm := func() {
		e.Lock()
		defer e.Unlock()
		s.startDaemon(t, e)
		process := s.daemon.Process
		e.kill = func() { _ = process.Kill() }
	}
	arm()
	s.awaitDaemon(t)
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
