package test

import (
	"debug/buildinfo"
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// raceVariable names a binary of airlift that was built with -race. `make test-long` sets it.
const raceVariable = "AIRLIFT_RACE_DAEMON"

// detectRaces runs the site's next daemons under the race detector, and fails the test if it reports a race.
// Few tests do this, since such a daemon takes several times the processor time.
func (s *site) detectRaces(t testing.TB) {
	t.Helper()
	s.program = os.Getenv(raceVariable)
	if s.program == "" {
		require.False(t, *longRun, "with -long, %s must be set; `make test-long` does that", raceVariable)
		t.Logf("the daemon runs without the race detector, since %s is not set", raceVariable)
		return
	}
	info, err := buildinfo.ReadFile(s.program)
	require.NoError(t, err)
	require.Contains(t, info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}, "%s", s.program)
	t.Cleanup(func() { assert.NotContains(t, s.log(), "DATA RACE") })
}
