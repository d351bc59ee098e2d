package simetcd_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
)

const (
	forGood         = 1000 * time.Hour
	mostSubmissions = 10
)

func kv() sim.Ref { return sim.Ref{Segment: "etcd", Name: "kv"} }

// site has the cluster kv, once that is applied.
type site struct {
	*sim.Site
	etcd *simetcd.Program
}

func newSite(base *sim.Site) site {
	s := site{Site: base, etcd: simetcd.Install(base.World)}
	s.Config.Kinds = s.etcd.Serve(kinds.All())
	return s
}

func inPool(base *sim.Site, machines int) site {
	s := newSite(base)
	s.Start(machines)
	return s
}

// run is a history without injected faults, which begins with a cluster that has an instance for each letter.
func run(t *testing.T, machines int, ids string, history func(site)) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, machines)
		s.apply(ids, "")
		s.AwaitReconciled(kv())
		history(s)
	})
}

// manifest takes further fields of the spec, each after a comma.
func manifest(ids, more string) string {
	var instances []string
	for _, id := range ids {
		instances = append(instances, fmt.Sprintf("{id: %c, vpcSubnetId: app}", id))
	}
	return fmt.Sprintf(
		"- {kind: Etcd, metadata: {name: kv}, spec: {instances: [%s]%s}}",
		strings.Join(instances, ", "),
		more,
	)
}

func (s site) apply(ids, more string) { s.Apply("%s", manifest(ids, more)) }

func (s site) summary() (summary simetcd.Summary) {
	s.Do(func() { summary = s.etcd.Summary() })
	return summary
}

func (s site) status() (status etcd.Status) {
	s.Status(kv(), &status)
	return status
}

// machines names that of each instance.
func (s site) machines() (names []string) {
	for _, instance := range s.status().Instances {
		names = append(names, instance.Machine)
	}
	return names
}

// stepNames lists the steps that were begun, and leaves out the events within them.
func (s site) stepNames() (names []string) {
	for _, e := range s.Events(kv()) {
		within := e.Host != "" || strings.HasPrefix(e.Message, "saved ") || strings.HasPrefix(e.Message, "the snapshot ")
		if e.Type == resource.EventStep && !within {
			names = append(names, e.Step)
		}
	}
	return names
}

func (s site) lastSteps(count int) []string {
	names := s.stepNames()
	return names[max(0, len(names)-count):]
}

func (s site) taken(step plan.Action) int {
	return len(slices.DeleteFunc(s.stepNames(), func(name string) bool { return name != string(step) }))
}

// onHostOf works on the machine of an instance.
func (s site) onHostOf(id string, work func(*sim.Machine)) {
	for _, instance := range s.status().Instances {
		if instance.ID == id {
			s.On(instance.Machine, work)
			return
		}
	}
	require.FailNow(s, "there is no instance "+id)
}

// change is UnderFaults for work after which so many members must serve.
func (s site) change(size int, work func()) simetcd.Summary {
	s.Helper()
	s.UnderFaults(func() {
		work()
		s.AwaitReconciled(kv())
	})
	s.AwaitReconciled(kv())
	return s.requireServing(size)
}

// requireServing holds a status that says Reconciled to the truth.
func (s site) requireServing(size int) simetcd.Summary {
	s.Helper()
	summary := s.summary()
	require.Equal(s, size, summary.Members)
	require.Equal(s, size, summary.Serving)
	return summary
}

func (s site) awaitTruth(what string, test func(simetcd.Summary) bool) {
	s.Await(what, func() bool { return test(s.summary()) })
}

func (s site) snapshots(reason string) (ids []string) {
	var list etcd.SnapshotList
	s.Call(http.MethodGet, "/snapshots", nil, &list)
	for _, info := range list.Snapshots {
		if info.Reason == reason {
			ids = append(ids, info.ID)
		}
	}
	return ids
}

// operate requires a success to mean that the operation has had its effect. Faults that last long enough fail a
// request, and its work may go on all the same, so it asks again only if the effect does not come.
func (s site) operate(verb string, body any, tookEffect func() bool) {
	for range mostSubmissions {
		_, failure := s.TryOperation(kv(), verb, body)
		if failure == "" {
			require.True(s, tookEffect(), "%s has succeeded without its effect", verb)
			return
		}
		require.NotEqual(s, sim.NoFault, s.Fault, failure)
		deadline := time.Now().Add(10 * time.Minute)
		s.Await("the effect of "+verb, func() bool { return tookEffect() || time.Now().After(deadline) })
		if tookEffect() {
			return
		}
	}
	require.FailNow(s, verb+" keeps failing")
}

func (s site) replace(id string) {
	var former *sim.Machine
	s.onHostOf(id, func(m *sim.Machine) { former = m })
	s.operate("replace", etcd.ReplaceRequest{Instance: id}, func() bool {
		return !slices.ContainsFunc(
			s.status().Instances,
			func(i etcd.InstanceStatus) bool { return i.Machine == former.Name },
		)
	})
}

// replaceOnceASpareIsFree does not wait for the outcome.
func (s site) replaceOnceASpareIsFree(id string) {
	s.Await("a spare for "+id, func() bool {
		status, _ := s.Request(http.MethodPost, s.Path(kv())+"/replace", etcd.ReplaceRequest{Instance: id})
		return status == http.StatusOK
	})
}

func (s site) rotateCA(finish bool) {
	s.operate(etcd.VerbRotateCA, etcd.RotateCARequest{Finish: finish}, func() bool {
		return s.status().FormerCATrusted != finish
	})
}

// restore requires a success to mean a new cluster, which began with between least and most of the writes.
func (s site) restore(request etcd.RestoreRequest, least, most int) {
	old := s.summary()
	s.Do(func() { s.etcd.ExpectRestore(least) })
	request.Confirm = true
	s.operate("restore", request, func() bool { return s.summary().ClusterID != old.ClusterID })
	restored := s.summary()
	assert.GreaterOrEqual(s, restored.InitialWrites, least)
	assert.LessOrEqual(s, restored.InitialWrites, most)
	s.Do(s.etcd.EndRestore)
}

// loseQuorum leaves only d and e of five. e lacks the last writes, and was started last.
// It returns how many writes were acknowledged.
func (s site) loseQuorum() (writes int) {
	s.Operate(kv(), "pause", nil)
	s.onHostOf("e", s.etcd.Stop)
	behind := s.summary().Writes
	s.awaitTruth("more writes", func(now simetcd.Summary) bool { return now.Writes > behind+2 })
	for _, id := range []string{"a", "b", "c"} {
		s.onHostOf(id, func(m *sim.Machine) { m.Cut(forGood) })
	}
	s.onHostOf("e", s.etcd.Start)
	s.Call(http.MethodPost, s.Path(kv())+"/resume", nil, nil)
	return s.summary().Writes
}
