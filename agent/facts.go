package agent

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Facts describe a host.
type Facts struct {
	OS string
	// Architecture is spelled as GOARCH is.
	Architecture string
	// ClockOffset is positive if the host's clock is ahead of ours.
	ClockOffset time.Duration
	// Identity is the same whichever address the host is reached at.
	// It changes when the host reboots, and when its addresses change.
	Identity string
	// Warning, if not empty, is one line about a risk that does not make the host unfit, with its remedy.
	Warning string
}

// rawFacts holds the lines that scripts/facts.sh prints, by their first word.
type rawFacts map[string][]string

func parseRawFacts(out string) rawFacts {
	raw := rawFacts{}
	for line := range strings.SplitSeq(out, "\n") {
		key, value, _ := strings.Cut(line, " ")
		raw[key] = append(raw[key], value)
	}
	return raw
}

func (r rawFacts) last(key string) string {
	values := r[key]
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// facts takes the times at which the script was sent and at which its output arrived.
func (r rawFacts) facts(user string, asked, answered time.Time) Facts {
	return Facts{
		OS:           r.last("os"),
		Architecture: r.architecture(),
		ClockOffset:  r.clockOffset(asked, answered),
		Identity:     r.identity(),
		Warning:      r.sudoWarning(user),
	}
}

func (r rawFacts) architecture() string {
	machine := r.last("machine")
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return machine
}

func (r rawFacts) clockOffset(asked, answered time.Time) time.Duration {
	seconds, err := strconv.ParseFloat(r.last("clock"), 64)
	if err != nil {
		return 0
	}
	// The host read its clock between the two times, so only a reading outside them is an offset.
	clock := time.UnixMicro(int64(seconds * 1e6))
	switch {
	case clock.Before(asked):
		return clock.Sub(asked)
	case clock.After(answered):
		return clock.Sub(answered)
	}
	return 0
}

// identity uses neither the machine id nor the host key, because clones of one image share those.
func (r rawFacts) identity() string {
	bootID := r.last("boot")
	if bootID == "" {
		return ""
	}
	addresses := slices.Compact(slices.Sorted(slices.Values(r["address"])))
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, bootID, addresses)))
}

// sudoWarning covers both streams: keys go to the host on standard input, and some come back on standard output.
func (r rawFacts) sudoWarning(user string) string {
	if len(r["sudolog"]) == 0 {
		return ""
	}
	return fmt.Sprintf("sudo logs the %s of commands of user %q, so private keys stay in its I/O log "+
		"(/var/log/sudo-io by default); connect as root, or end sudoers with 'Defaults:%s !log_input, !log_output' "+
		"and remove that user's LOG_INPUT and LOG_OUTPUT tags; then delete the logs",
		strings.Join(r["sudolog"], " and "), user, user)
}
