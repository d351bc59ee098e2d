package test

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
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
	assert.NotEmpty(t, s.steps(0).named(stepTransferLeadership).on("vm-1"))
	s.assertFootprint(t, hosts[0], bare)
	assert.Equal(t, 1, strings.Count(s.airlift(t, "get", "machines"), `Etcd "kv"`))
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
		steps []string
	}{
		{"abc", []string{
			stepMark, stepClaim, stepPrepare, stepAddLearner, stepStartLearner, stepPromote, stepOpenClientPort,
		}},
		{"c", []string{stepMark, stepRemove, stepRelease, stepTransferLeadership}},
	} {
		s.lead(t, "a")
		// Paused, so that the change is stored and none of it is done before the watch begins.
		s.airlift(t, "pause", "etcd", "kv")
		s.submit(t, kv(change.ids))
		s.kill(t)
		killedAt := s.killAtEachStep(t, "", "resume", "etcd", "kv")
		assert.Subset(t, killedAt.names(), change.steps)
		assert.Equal(t, reconciled, s.get(t, "etcd", "kv").Status.LastChangeRequest.State)
		s.requireServing(t, len(change.ids))
	}
	clients.verify(t)
	s.assertFootprint(t, hosts[0], bare)
}
