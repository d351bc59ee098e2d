// Package contract has the tests that keep the simulation honest. Each runs against a simulated host and against a
// real one in the lab, so the two cannot drift apart in what controllers rely on.
package contract

import (
	"context"
	"embed"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosts"
)

//go:embed contract.yml
var playbookFile embed.FS

//go:embed scripts
var scriptFiles embed.FS

// StepsOfANewVPN are the names of the steps that take a server with no users from a bare host to Reconciled.
func StepsOfANewVPN() []string {
	return []string{"claim", "prepare", "confirmFirewall", "issue", "publish", "startOpenVPN", "startNginx"}
}

// Subject is a bare host.
type Subject struct {
	Address string
	Bundle  *bundle.Bundle
	// Connect returns a new connection each time.
	Connect func() hosts.Host
}

// hostTest goes through the life of one host.
type hostTest struct {
	*testing.T
	Subject
	ctx     context.Context
	host    hosts.Host
	content *agent.Content
	owner   agent.Owner
}

// Host tests a hosts.Host.
func Host(t *testing.T, subject Subject) {
	content, err := agent.NewContent(playbookFile, nil)
	require.NoError(t, err)
	h := hostTest{T: t, Subject: subject, ctx: t.Context(), host: subject.Connect(), content: content}
	h.owner = agent.Owner{Installation: "site", Resource: "thing", Generation: 2, Epoch: 2}
	h.bareHost()
	h.receipt()
	h.ownerMark()
	h.sessions()
	h.release()
}

func script(name string, vars hosts.Vars) hosts.Script {
	return hosts.Scripts{Owner: "contract", Files: scriptFiles}.Script(name, vars)
}

func (h hostTest) run(text string) agent.Run {
	vars := map[string]any{"contract_text": text}
	return agent.Run{Bundle: h.Bundle, Content: h.content, Playbook: "contract.yml", Vars: vars}
}

func (h hostTest) inspect() agent.Inspection {
	found, err := h.host.Inspect(h.ctx, h.owner, script("read", nil))
	require.NoError(h, err)
	return found
}

func (h hostTest) at(generation, epoch int64) agent.Owner {
	owner := h.owner
	owner.Generation = generation
	owner.Epoch = epoch
	return owner
}

func (h hostTest) bareHost() {
	assert.Equal(h, agent.Inspection{}, h.inspect())
	_, err := h.host.Preflight(h.ctx, agent.Needs{Address: netip.MustParseAddr(h.Address)})
	assert.NoError(h, err)
	facts, err := h.host.Preflight(h.ctx, agent.Needs{Address: netip.MustParseAddr("192.0.2.1")})
	assert.ErrorIs(h, err, agent.ErrNeedsOperator)
	assert.NotEmpty(h, facts.Identity, "the facts come even with a problem")
	_, err = h.host.Dial(h.ctx, h.Address+":9")
	assert.Error(h, err, "nothing listens there")

	_, err = h.host.Exec(h.ctx, h.owner, hosts.Script{})
	require.NoError(h, err)
	assert.Equal(h, h.at(0, 2), h.inspect().Mark, "a command marks the host, but not with its generation")
}

func (h hostTest) receipt() {
	require.NoError(h, h.host.Converge(h.ctx, h.owner, h.run("first")))
	inputs, err := h.run("first").Inputs()
	require.NoError(h, err)
	assert.Equal(h, agent.Inspection{Mark: h.owner, Inputs: inputs, Probe: "first"}, h.inspect())

	const awkward = "it's $(false)\n# text"
	_, err = h.host.Exec(h.ctx, h.owner, script("overwrite", hosts.Vars{"text": awkward}))
	require.NoError(h, err)
	assert.Equal(h, []string{"file /etc/airlift-contract was changed"}, h.inspect().Drift)
	output, err := h.host.Query(h.ctx, script("read", nil))
	assert.NoError(h, err)
	assert.Equal(h, awkward, output)

	err = h.host.Converge(h.ctx, h.owner, h.run("fail"))
	_, isTask := errors.AsType[*agent.TaskError](err)
	assert.True(h, isTask, "%v", err)
	assert.Equal(h, agent.Inspection{Mark: h.owner, Probe: awkward}, h.inspect(), "a failed run leaves no receipt")
}

func (h hostTest) ownerMark() {
	other := h.owner
	other.Resource = "other"
	refusals := map[agent.Owner]error{
		other: agent.ErrOtherOwner, h.at(1, 2): agent.ErrHostAhead, h.at(2, 1): agent.ErrHostAhead,
	}
	for owner, refusal := range refusals {
		found, inspecting := h.host.Inspect(h.ctx, owner, hosts.Script{})
		assert.Equal(h, agent.Inspection{Mark: h.owner}, found)
		_, executing := h.host.Exec(h.ctx, owner, hosts.Script{})
		marking := h.host.Mark(h.ctx, owner)
		releasing := h.host.Release(h.ctx, owner, h.Bundle)
		for _, err := range []error{inspecting, executing, marking, releasing} {
			assert.ErrorIs(h, err, refusal)
			assert.ErrorIs(h, err, agent.ErrNeedsOperator)
		}
	}

	require.NoError(h, h.host.Mark(h.ctx, h.at(3, 3)))
	_, err := h.host.Inspect(h.ctx, h.owner, hosts.Script{})
	assert.ErrorIs(h, err, agent.ErrHostAhead)
	assert.ErrorIs(h, h.host.Reclaim(h.ctx, other), agent.ErrOtherOwner)
	require.NoError(h, h.host.Reclaim(h.ctx, h.owner))
	assert.Equal(h, h.at(0, 0), h.inspect().Mark)
}

func (h hostTest) sessions() {
	former := h.Connect()
	session, err := former.Session(h.ctx)
	require.NoError(h, err)
	require.NoError(h, h.host.EndSession(h.ctx, session))
	<-former.Done()
	_, err = former.Query(h.ctx, script("read", nil))
	assert.Error(h, err)
	assert.NoError(h, h.host.EndSession(h.ctx, session), "it has ended already")
}

func (h hostTest) release() {
	for range 2 {
		require.NoError(h, h.host.Release(h.ctx, h.owner, h.Bundle))
		assert.Equal(h, agent.Inspection{}, h.inspect())
	}
}
