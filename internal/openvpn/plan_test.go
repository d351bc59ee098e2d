package openvpn

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func actionsOf(steps []step) (actions []action) {
	for _, s := range steps {
		actions = append(actions, s.action)
	}
	return actions
}

func TestRetiredVMGoesOnlyAfterItsSuccessorHasStarted(t *testing.T) {
	moving := situation{
		retired: []string{"old"}, workable: true, needsRun: true, unpublished: true,
		vpn: service{wanted: true}, links: service{wanted: true}, detach: true, attach: true,
	}
	actions := actionsOf(plan(moving))
	assert.Equal(t, []action{prepare, confirm, publish, startVPN, startLinks, detach, attach, releaseRetired}, actions)
	assert.Equal(t, slices.Index(actions, detach), slices.IndexFunc(actions, action.handsOver))

	unfit, unreachable := moving, moving
	unfit.unfit, unreachable.workable = true, false
	assert.Empty(t, plan(unfit))
	assert.Empty(t, plan(unreachable))
}

func TestVMThatIsGoneIsReleasedBeforeAnotherIsClaimed(t *testing.T) {
	actions := actionsOf(plan(situation{gone: "lost", vacant: true, needsRun: true}))
	assert.Equal(t, []action{release, claim, prepare, confirm}, actions)
}
