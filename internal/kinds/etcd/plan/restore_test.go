package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withoutQuorum is a cluster of five that has lost a, b and c. e is behind d, and was started last.
func withoutQuorum() State {
	s := serving("abcde")
	s.Listed = false
	for i := range s.Members {
		s.Members[i].EtcdState = EtcdState{}
		if i < 3 {
			s.Members[i].beUnreachable()
		}
	}
	s.Members[3].CommitIndex = 90
	s.Members[3].LastWrite = 1000
	s.Members[4].CommitIndex = 40
	s.Members[4].LastWrite = 2000
	return s
}

func TestStatusNamesTheNewestSurvivor(t *testing.T) {
	for name, c := range map[string]struct {
		change func(d, e *Member)
		advice string
	}{
		"by raft index":     {func(_, _ *Member) {}, "--from-member d`"},
		"in any order":      {func(_, e *Member) { e.CommitIndex = 91 }, "--from-member e`"},
		"a stopped one too": {func(d, _ *Member) { d.Running = false }, "--from-member d`"},
		"but not a learner": {func(d, _ *Member) { d.Open = false }, "--from-member e`"},
		"only learners left": {func(d, e *Member) {
			d.Open = false
			e.Open = false
		}, "--from SNAPSHOT`"},
		"an unread log": {func(d, _ *Member) { d.CommitIndex = 0 }, "the log of instance d cannot be read"},
		"one that is being replaced": {func(d, e *Member) {
			d.Wanted = false
			d.ID = e.ID
		}, "--from-member e`"},
	} {
		s := withoutQuorum()
		c.change(&s.Members[3], &s.Members[4])
		assert.ErrorContains(t, s.lostQuorum(), c.advice, name)
	}
}

func TestRestoreTakesAnInstancesVoterOverItsLearner(t *testing.T) {
	s := withoutQuorum()
	s.Members[3].ID = "e"
	s.Members[3].Open = false
	s.Members[4].Wanted = false
	source, err := s.RestoreSource("e")
	require.NoError(t, err)
	assert.Equal(t, "e", source.Key)

	s = serving("ab")
	s.Members[1].Role = Learner
	_, err = s.RestoreSource("b")
	require.ErrorContains(t, err, "instance b is a learner")
}
