package openvpn

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func namesOf(steps []step) (names []string) {
	for _, s := range steps {
		names = append(names, s.name)
	}
	return names
}

func TestRetiredVMGoesOnlyAfterItsSuccessorHasStarted(t *testing.T) {
	moving := state{
		retired: []string{"old"}, manageable: true, needsRun: true, unpublished: true,
		vpn: unitState{wanted: true}, links: unitState{wanted: true}, detach: true, attach: true,
	}
	steps := plan(moving)
	assert.Equal(t, []string{
		"prepare", "confirmFirewall", "publish", "startOpenVPN", "startNginx",
		"detachAddress", "attachAddress", "releaseRetired",
	}, namesOf(steps))
	firstTakeover := slices.IndexFunc(steps, func(s step) bool { return s.takesOver })
	assert.Equal(t, "detachAddress", steps[firstTakeover].name)

	unfit := moving
	unfit.unfit = true
	assert.Empty(t, plan(unfit))
	unreachable := moving
	unreachable.manageable = false
	assert.Empty(t, plan(unreachable))
}

func TestVMThatIsGoneIsReleasedBeforeAnotherIsClaimed(t *testing.T) {
	steps := plan(state{gone: "lost", vacant: true, needsRun: true})
	assert.Equal(t, []string{"release", "claim", "prepare", "confirmFirewall"}, namesOf(steps))
}

func TestAnyPlanEndsAndTakesAccessAwayFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	coin := func() bool { return random.IntN(2) == 0 }
	some := func() []string { return make([]string, random.IntN(2)) }
	for range 5000 {
		s := state{
			retired: some(), manageable: coin(), awaitsAddress: coin(), needsRun: coin(), unfit: coin(),
			outdatedPackages: coin(), locked: coin(),
			markBehind: coin(), installed: coin(), unconfirmed: coin(), unauthorized: some(), crlBehind: coin(),
			pki: pkiWork{server: coin(), crl: coin(), issue: some(), revoke: some()}, unpublished: coin(),
			vpn: unitState{true, coin(), coin()}, links: unitState{coin(), coin(), coin()}, detach: coin(), attach: coin(),
		}
		steps := plan(s)
		require.LessOrEqual(t, len(steps), len(actions())+1, "%+v", s)
		if s.canRevoke() && len(s.unauthorized)+len(s.pki.revoke) > 0 {
			require.True(t, steps[0].urgent, "%+v", s)
		}
	}
}
