package hosting_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// addRacked registers vm-N with the label name=vm-N, and with the label rack unless that is empty.
func (s site) addRacked(n int, subnet, rack string) *resource.Resource {
	labels := fmt.Sprintf("name: vm-%d", n)
	if rack != "" {
		labels += ", rack: " + rack
	}
	prefix := map[string]string{"app": "10.20.1", "db": "10.20.2"}[subnet]
	r := s.submit(resource.LocalActor(), fmt.Sprintf(`{kind: Machine,
		metadata: {name: vm-%d, folderId: team, labels: {%s}},
		spec: {vpcSubnetId: %s, privateIpv4: %s.1%[1]d, ssh: {privateKeyId: login}}}`, n, labels, subnet, prefix))
	require.NoError(s, s.setFitness(r))
	return r
}

// addRacks registers vm-1 and so on in the subnet app.
func (s site) addRacks(racks ...string) {
	for i, rack := range racks {
		s.addRacked(i+1, "app", rack)
	}
}

func (s site) addSubnet() string {
	s.submit(resource.LocalActor(),
		"{kind: VpcSubnet, metadata: {name: db, folderId: team}, spec: {vpcId: site, ipv4Cidr: 10.20.2.0/24}}")
	return s.one(network.SubnetKind, "db").Key()
}

func (s site) drain(r *resource.Resource) {
	r.Status.Drained = true
	require.NoError(s, s.write(func(tx *store.Tx) error { return tx.SetStatus(r) }))
}

func (s site) requests(spreadBy string, instances ...string) []hosting.VMRequest {
	var requests []hosting.VMRequest
	for _, instance := range instances {
		request := s.request()
		request.Instance = instance
		request.SpreadBy = spreadBy
		requests = append(requests, request)
	}
	return requests
}

// placed returns the Machines of the claims that are not retired, in the order of their slots.
func placed(tx *store.Tx, r *resource.Resource) ([]string, error) {
	allocations, err := hosting.Allocations(tx, r)
	var names []string
	for _, allocation := range allocations {
		if !allocation.Retired {
			names = append(names, allocation.Machine.Name)
		}
	}
	return names, err
}

func (s site) placed() []string {
	server := s.server()
	names, err := store.Fetch(s.Context(), s.Store, func(tx *store.Tx) ([]string, error) { return placed(tx, server) })
	require.NoError(s, err)
	return names
}

// expectPlacement checks that the dry run, the reassessment and the claims all agree on the Machines.
func (s site) expectPlacement(requests []hosting.VMRequest, want ...string) {
	server := s.server()
	rollBack := errors.New("roll back")
	require.ErrorIs(s, s.write(func(tx *store.Tx) error {
		if err := s.Reserve(tx, server, requests); err != nil {
			return err
		}
		names, err := placed(tx, server)
		assert.NoError(s, err)
		assert.Equal(s, want, names, "the dry run")
		return rollBack
	}), rollBack)

	var mu sync.Mutex
	var reassessed []string
	s.reassessWith(func(_ context.Context, r *resource.Resource) error {
		mu.Lock()
		defer mu.Unlock()
		reassessed = append(reassessed, r.Metadata.Name)
		return nil
	})
	require.NoError(s, s.acquire(requests...))
	assert.Equal(s, want, s.placed())
	assert.ElementsMatch(s, want, reassessed)
}

func (s site) replace(request hosting.VMRequest) error {
	server := s.server()
	return s.write(func(tx *store.Tx) error { return s.Replace(tx, server, request) })
}

func TestAlikeRequestsTakeMachinesByName(t *testing.T) {
	s := newSite(t)
	s.addRacks("a", "a", "b", "c")
	s.expectPlacement(s.requests("", "a", "b", "c"), "vm-1", "vm-2", "vm-3")
	assert.EqualError(t, s.acquire(s.requests("", "d", "e", "f")...), `too few free Machines in subnet "app": `+
		"3 needed, 1 free (vm-1 is claimed, vm-2 is claimed, vm-3 is claimed); "+
		"register 2 more Machines, or fix one of these")
}

func TestRequestLeavesTheMachineThatAnotherNeeds(t *testing.T) {
	s := newSite(t)
	s.addRacks("a", "a", "a")
	requests := s.requests("", "a", "b")
	requests[1].Selector = map[string]string{"name": "vm-1"}
	s.expectPlacement(requests, "vm-2", "vm-1")
}

func TestShortageNamesTheInstancesThatLackMachines(t *testing.T) {
	s := newSite(t)
	s.addRacks("a", "b")
	requests := s.requests("", "a", "b", "c", "d")
	requests[1].Selector = map[string]string{"name": "vm-1"}
	requests[2].Selector = map[string]string{"rack": "a"}
	requests[3].Selector = map[string]string{"rack": "z"}
	assert.EqualError(t, s.acquire(requests...),
		`too few free Machines in subnet "app" for instance b with label name=vm-1 and instance c with label rack=a: `+
			"2 needed, 1 free (vm-2 lacks the label name=vm-1); register 1 more Machine, or fix one of these\n"+
			`too few free Machines in subnet "app" for instance d with label rack=z: 1 needed, 0 free `+
			"(vm-1 lacks the label rack=z, vm-2 lacks the label rack=z); register 1 more Machine, or fix one of these")
	assert.Empty(t, s.placed())
}

func TestSpreadIsAPreference(t *testing.T) {
	s := newSite(t)
	s.addRacks("", "a", "a", "b", "c")
	s.expectPlacement(s.requests("rack", "a", "b", "c"), "vm-2", "vm-4", "vm-5")
	require.NoError(t, s.acquire(s.requests("rack", "d")...))
	require.NoError(t, s.acquire(s.requests("rack", "e")...))
	assert.Equal(t, []string{"vm-2", "vm-4", "vm-5", "vm-3", "vm-1"}, s.placed())
}

func TestSpreadGoesAcrossSubnets(t *testing.T) {
	s := newSite(t)
	requests := s.requests("rack", "a", "b")
	requests[1].SubnetID = s.addSubnet()
	s.addRacks("a", "b")
	s.addRacked(3, "db", "a")
	s.expectPlacement(requests, "vm-2", "vm-3")
}

func TestReplaceCountsOnlyTheMachinesThatStay(t *testing.T) {
	s := newSite(t)
	s.addRacks("a", "b", "c", "a", "b", "c")
	requests := s.requests("rack", "a", "b", "c")
	require.NoError(t, s.acquire(requests...))
	require.NoError(t, s.replace(requests[2]))
	assert.Equal(t, []string{"vm-1", "vm-2", "vm-6"}, s.placed())
}

func TestSpreadGoesOnPastAHostThatProvesUnfit(t *testing.T) {
	s := newSite(t)
	s.addRacks("a", "a", "b", "b")
	s.reassessWith(func(_ context.Context, r *resource.Resource) error {
		if r.Metadata.Name == "vm-3" {
			return s.setFitness(r, unfitFor(openvpn.ServerKind))
		}
		return nil
	})
	require.NoError(t, s.acquire(s.requests("rack", "a", "b")...))
	assert.Equal(t, []string{"vm-1", "vm-4"}, s.placed())
}

func TestDrainedMachineIsNotClaimed(t *testing.T) {
	s := newSite(t)
	s.drain(s.addRacked(1, "app", "a"))
	assert.ErrorContains(t, s.acquire(s.request()), "0 free (vm-1 is drained)")

	server := s.server()
	request := s.request()
	spare, err := store.Fetch(t.Context(), s.Store, func(tx *store.Tx) (bool, error) {
		return s.HasSpare(tx, server, store.Claim{Hosting: store.HostingPool}, request)
	})
	require.NoError(t, err)
	assert.False(t, spare)

	drained := s.one(machine.Kind, "vm-1")
	vm := drained.Spec.(hosting.VMSpec).VM(drained)
	assert.True(t, vm.Drained)
	assert.Equal(t, "a", vm.Labels["rack"])
}

func TestChosenMachineMustMeetTheRequest(t *testing.T) {
	s := newSite(t)
	s.addSubnet()
	s.addRacks("a", "a", "a", "b", "a", "a")
	request := s.request()
	request.Selector = map[string]string{"rack": "a"}
	require.NoError(t, s.acquire(request))
	vm := func(name string) *resource.Resource { return s.one(machine.Kind, name) }
	s.drain(vm("vm-3"))
	require.NoError(t, s.setFitness(vm("vm-5"), unfitFor(openvpn.ServerKind)))
	hidden := s.addMachine(8, "infra").Key()
	missing := resource.NewID()
	const remedy = "; choose another, or let the pool choose"
	for id, why := range map[string]string{
		vm("vm-1").Key():                "vm-1 is claimed" + remedy,
		vm("vm-3").Key():                "vm-3 is drained" + remedy,
		vm("vm-4").Key():                "vm-4 lacks the label rack=a" + remedy,
		vm("vm-5").Key():                "vm-5 (10.20.1.15): no tun" + remedy,
		s.addRacked(7, "db", "a").Key(): "vm-7 is in another subnet" + remedy,
		hidden:                          fmt.Sprintf("no Machine has the id %q", hidden),
		missing:                         fmt.Sprintf("no Machine has the id %q", missing),
		request.SubnetID:                fmt.Sprintf("no Machine has the id %q", request.SubnetID),
	} {
		request.MachineID = id
		refusal, refused := errors.AsType[*admission.Refusal](s.replace(request))
		require.True(t, refused, why)
		assert.Equal(t, `OpenVpn "gate" has nowhere to go: the chosen Machine cannot be used: `+why, refusal.Message)
	}
	request.MachineID = vm("vm-6").Key()
	require.NoError(t, s.replace(request))
	assert.Equal(t, []string{"vm-6"}, s.placed())
}

func TestChosenMachineNeedsTheActionUse(t *testing.T) {
	s := newSite(t)
	s.submit(resource.LocalActor(), `{kind: AccessPolicy, metadata: {name: team},
		spec: {content: '{"rules": [{"action": "read", "resources": ["*"]}]}'}}`)
	request := s.request()
	request.MachineID = s.addMachine(1, "infra").Key()
	err := s.acquire(request)
	assert.ErrorContains(t, err, `no policy gives the action use on Machine "vm-1"`)
	assert.ErrorIs(t, err, hosting.ErrShortage)
	assert.ErrorIs(t, err, condition.ErrNeedsOperator)
}

func TestCommandRefusesAChosenMachineAndIgnoresSpread(t *testing.T) {
	s := newSite(t)
	s.useCommand(`echo '{"privateIpv4": "10.20.1.19", "ssh": {"privateKeyId": "login"}}'`)
	request := s.requests("rack", "a")[0]
	require.NoError(t, s.acquire(request))
	request.MachineID = s.addMachine(1, "team").Key()
	refusal, refused := errors.AsType[*admission.Refusal](s.replace(request))
	require.True(t, refused)
	assert.Contains(t, refusal.Message, "cannot move to a chosen Machine, since the hosting command makes its VMs")
}
