package test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The stable names of the steps that tests look for. A step's text may change, so tests take only names of hosts and
// instances from it.
const (
	stepClaim    = "claim"
	stepGiveBack = "giveBack"
	stepRelease  = "release"
	stepPrepare  = "prepare"
	stepMark     = "mark"
	stepDelete   = "delete"

	stepBootstrap          = "bootstrap"
	stepRestart            = "restart"
	stepEnableAuth         = "enableAuth"
	stepOpenClientPort     = "openClientPort"
	stepAddLearner         = "addLearner"
	stepStartLearner       = "startLearner"
	stepPromote            = "promote"
	stepTransferLeadership = "transferLeadership"
	stepRemove             = "remove"
	stepSetPassword        = "setPassword"
	stepDefragment         = "defragment"
	stepStageRestore       = "stageRestore"
	stepUploadSnapshot     = "uploadSnapshot"
	stepSnapshot           = "snapshot"
	stepFixOwnership       = "fixOwnership"
	stepRestartHung        = "restartHung"
	stepRebuild            = "rebuild"
	stepAutoReplace        = "autoReplace"
	stepClearCorruptAlarm  = "clearCorruptAlarm"
	stepDrain              = "drain"
	stepReboot             = "reboot"
	stepUpdatePeerURL      = "updatePeerURL"

	stepIssue          = "issue"
	stepPublish        = "publish"
	stepStartOpenVPN   = "startOpenVPN"
	stepDetachAddress  = "detachAddress"
	stepAttachAddress  = "attachAddress"
	stepReleaseRetired = "releaseRetired"
)

type step struct{ name, text string }

type stepList []step

// parseSteps reads the daemon's log, which unlike its events can be read while it is down.
func parseSteps(log string) (steps stepList) {
	for _, found := range regexp.MustCompile(`msg=step .* stepName=(\S+) step="(.*)"`).FindAllStringSubmatch(log, -1) {
		steps = append(steps, step{name: found[1], text: found[2]})
	}
	return steps
}

// steps returns those that the daemon has logged, past the first few.
func (s *site) steps(skip int) stepList { return parseSteps(s.log())[skip:] }

func (all stepList) named(names ...string) stepList {
	return slices.DeleteFunc(slices.Clone(all), func(s step) bool { return !slices.Contains(names, s.name) })
}

// on keeps the steps that name a host or an instance.
func (all stepList) on(subject string) stepList {
	return slices.DeleteFunc(slices.Clone(all), func(s step) bool { return !strings.Contains(s.text, subject) })
}

func (all stepList) names() (names []string) {
	for _, s := range all {
		names = append(names, s.name)
	}
	return names
}

func (all stepList) texts() (texts []string) {
	for _, s := range all {
		texts = append(texts, s.text)
	}
	return texts
}

// assertInOrder checks that the named steps were taken in this order, with any others between them.
func (all stepList) assertInOrder(t testing.TB, names ...string) {
	t.Helper()
	missing := names
	for _, s := range all {
		if len(missing) > 0 && s.name == missing[0] {
			missing = missing[1:]
		}
	}
	assert.Empty(t, missing, "%q in this order, among %q", names, all.names())
}

func (s *site) awaitStep(t testing.TB, skip int, name, host string) {
	t.Helper()
	soon(t, func(c *assert.CollectT) {
		assert.NotEmpty(c, s.steps(skip).named(name).on(host), "no step %s on %s", name, host)
	})
}

func (s *site) assertBootstrappedOnce(t testing.TB) {
	t.Helper()
	assert.Len(t, s.steps(0).named(stepBootstrap), 1)
}

// moment is the start of a step. With a text it is the event that holds the text, which comes within or after a step.
type moment struct{ step, text string }

func (m moment) String() string { return strings.TrimSpace(m.step + " " + m.text) }

func (m moment) matches(e event) bool {
	return (m.step == "" || e.Step == m.step) && strings.Contains(e.Message, m.text)
}

// killAt runs begin, and kills the daemon as soon as it reports the moment.
func (s *site) killAt(t *testing.T, at moment, begin func()) {
	t.Helper()
	query := fmt.Sprint("after=", s.eventPage(t, "after=now").Cursor)
	begin()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.True(c, slices.ContainsFunc(s.eventPage(c, query).Events, at.matches), "no event for %s", at)
	}, patience, 5*time.Millisecond)
	s.kill(t)
}

// stepKiller reads the daemon's log. It kills the daemon when that announces a step for the first time,
// and so has just finished the one before.
type stepKiller struct {
	sync.Mutex
	seen   map[step]bool
	kill   func()
	killed chan step
}

func (e *stepKiller) Write(text []byte) (int, error) {
	e.Lock()
	defer e.Unlock()
	for _, begun := range parseSteps(string(text)) {
		if !e.seen[begun] && e.kill != nil {
			e.kill()
			e.kill = nil
			e.seen[begun] = true
			e.killed <- begun
		}
	}
	return len(text), nil
}

// killAtEachStep gives a command, and restarts the daemon until kv is Reconciled.
// It returns the steps at which the daemon was killed.
func (s *site) killAtEachStep(t *testing.T, stdin string, command ...string) (killedAt stepList) {
	t.Helper()
	e := &stepKiller{seen: map[step]bool{}, killed: make(chan step, 1)}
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
			case begun := <-e.killed:
				_ = s.daemon.Wait()
				killedAt = append(killedAt, begun)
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
