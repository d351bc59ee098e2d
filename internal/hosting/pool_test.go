package hosting_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func unfitFor(kind string) machine.Fitness { return machine.Fitness{Kind: kind, Problem: "no tun"} }

func TestPoolClaimsOnlyFitHosts(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "team", unfitFor(openvpn.ServerKind))
	const shortage = "1 needed, 0 free (vm-1 (10.20.1.11): no tun)"
	server := s.server()
	request := s.request()
	assert.ErrorContains(t,
		s.write(func(tx *store.Tx) error { return s.Reserve(tx, server, []hosting.VMRequest{request}) }), shortage)
	assert.ErrorContains(t, s.acquire(request), shortage)

	s.addMachine(2, "team", unfitFor(etcd.Kind))
	require.NoError(t, s.acquire(request))
	assert.False(t, s.claimed("vm-1"))
	assert.True(t, s.claimed("vm-2"))

	assert.ErrorContains(t, s.write(func(tx *store.Tx) error { return s.Replace(tx, server, request) }), "nowhere to go")
	request.Avoid = []string{s.addMachine(3, "team").Key()}
	assert.ErrorContains(t, s.write(func(tx *store.Tx) error { return s.Replace(tx, server, request) }),
		"vm-3 was given back")
}

func TestTakenDefaultPortDoesNotBarAServiceWithItsOwn(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "team", machine.Fitness{Kind: openvpn.ServerKind, Problem: "port in use", PortsOnly: true})
	request := s.request()
	require.ErrorContains(t, s.acquire(request), "port in use")
	request.OwnPorts = true
	assert.NoError(t, s.acquire(request))
}

func TestPoolLooksAgainAtHostsWhoseStatusIsOld(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "team")
	s.addMachine(2, "team")
	s.addMachine(3, "team", unfitFor(openvpn.ServerKind))
	s.reassessWith(func(_ context.Context, r *resource.Resource) error {
		if r.Metadata.Name == "vm-3" {
			return s.setFitness(r)
		}
		return s.setFitness(r, unfitFor(openvpn.ServerKind))
	})
	require.NoError(t, s.acquire(s.request()))
	assert.True(t, s.claimed("vm-3"))
}

func TestTakingTheIdInAnOwnerMarkGainsNoHost(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "team", machine.Fitness{
		Kind: openvpn.ServerKind, Problem: "the host has another owner", MarkedBy: s.server().Key(),
	})
	require.ErrorContains(t, s.acquire(s.request()), "the host has another owner")

	s.addMachine(0, "team")
	s.submit(resource.LocalActor(), strings.Replace(gate, "name: gate", "name: gate, description: x", 1))
	require.NoError(t, s.acquire(s.request()))
	assert.True(t, s.claimed("vm-1"), "whoever may read all secrets takes it back, and before any other")
}

func TestShortageSaysThatRightsAreTheCause(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "infra", unfitFor(openvpn.ServerKind))
	assert.ErrorContains(t, s.acquire(s.request()), "0 free; register", "no right would help")

	s.addMachine(2, "infra")
	err := s.acquire(s.request())
	require.ErrorContains(t, err, `0 free; other Machines are free, but no policy lets "team", who last submitted`)
	assert.NotContains(t, err.Error(), "vm-")

	require.NoError(t, s.write(func(tx *store.Tx) error { return tx.Remove(s.team.ID) }))
	assert.ErrorContains(t, s.acquire(s.request()), `"team", who last submitted OpenVpn "gate", has been deleted`)
}

func (s site) replaceAs(who resource.Actor) error {
	server := s.server()
	request := s.request()
	return s.write(func(tx *store.Tx) error {
		rights, err := access.Of(tx, who)
		require.NoError(s, err)
		if err := s.ReplaceAs(tx, rights, server, request); err != nil {
			return err
		}
		return tx.AddOperation(server, store.Operation{ID: resource.NewID(), Verb: api.VerbReplace}, who)
	})
}

func TestOperationClaimsWithItsCallersRights(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "team")
	for n := 2; n <= 4; n++ {
		s.addMachine(n, "infra")
	}
	server := s.server()
	request := s.request()
	require.NoError(t, s.acquire(request))
	require.ErrorContains(t, s.replaceAs(s.team), "other Machines are free, but no policy lets you use them")

	require.NoError(t, s.write(func(tx *store.Tx) error { return tx.Remove(s.team.ID) }))
	require.NoError(t, s.replaceAs(resource.LocalActor()))
	assert.True(t, s.claimed("vm-2"))

	// A pass goes on with those rights for the slot that is moving, and for no other.
	require.NoError(t, s.write(func(tx *store.Tx) error { return s.Replace(tx, server, request) }))
	assert.True(t, s.claimed("vm-3"))
	request.Instance = "added"
	assert.ErrorIs(t, s.acquire(request), hosting.ErrShortage)
}

func TestCallerDoesNotBorrowTheSubmittersRights(t *testing.T) {
	s := newSite(t)
	s.addMachine(1, "team")
	s.addMachine(2, "infra")
	s.submit(resource.LocalActor(),
		"{kind: OpenVpn, metadata: {name: gate, folderId: team, description: x}, spec: {vpcSubnetId: app}}")
	require.NoError(t, s.acquire(s.request()))
	assert.ErrorContains(t, s.replaceAs(s.team), "no policy lets you use them")
}

func TestKeyNameFromTheCommandIsNoTenants(t *testing.T) {
	const reply = `echo '{"privateIpv4": "10.20.1.11",
		"ssh": {"privateKeyId": "ops", "jump": [{"address": "10.20.1.1", "privateKeyId": "ops"}]}}'`
	for _, folder := range []string{"default", "infra"} {
		s := newSite(t)
		s.useCommand(reply)
		s.addKey(s.team, "ops", "team")
		operators := s.addKey(resource.LocalActor(), "ops", folder)
		require.NoError(t, s.acquire(s.request()))
		for _, hop := range s.one(machine.Kind, "gate-server").Spec.(*machine.Spec).Route() {
			assert.Equal(t, operators.Key(), hop.PrivateKeyID)
		}
	}

	s := newSite(t)
	s.useCommand(reply)
	first := s.addKey(resource.LocalActor(), "ops", "infra")
	s.addKey(resource.LocalActor(), "ops", "team")
	err := s.acquire(s.request())
	require.ErrorContains(t, err, `several keys have the name "ops"; have the command give an id`)
	assert.NotContains(t, err.Error(), first.Key())
}

func TestFailedWriteEndsARelease(t *testing.T) {
	s := newSite(t)
	s.useCommand("echo {}") // no create succeeds, so the claim has no host to clean
	require.ErrorContains(t, s.acquire(s.request()), "no ssh block")
	s.breakStore("DELETE ON claims")
	err := s.inPass(s.ReleaseAll)
	assert.ErrorContains(t, err, "disk full")

	dropped, err := store.Fetch(t.Context(), s.Store, (*store.Tx).DroppedClaims)
	require.NoError(t, err)
	assert.Empty(t, dropped)
}
