package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/bundle"
)

// spareSpace is wanted beyond the layers, for block rounding and a service's first files.
const spareSpace = 200 << 20

// Needs is what a host must offer, beyond what the agent itself needs.
type Needs struct {
	// Bundle, if set, must have the runtime and Layers for the host's
	// architecture, and the host must have room for those that it lacks.
	Bundle *bundle.Bundle
	Layers []LayerRef
	// Address, if set, must be an IPv4 address of the host.
	Address netip.Addr
	// Ports maps each TCP port that must be free to the unit that may hold it already.
	Ports map[int]string
	// UDPPorts is the same for UDP.
	UDPPorts map[int]string
	// MaxClockOffset, if set, bounds the difference between the host's clock and ours.
	MaxClockOffset time.Duration
}

// Facts describe a host.
type Facts struct {
	OS string
	// Architecture is spelled as GOARCH is.
	Architecture string
	// ClockOffset is positive if the host's clock is ahead of ours.
	ClockOffset time.Duration
	// Identity is the same by whichever address the host is reached. It changes with a boot, and with the host's addresses.
	Identity string
	// Warning, if not empty, tells in one line of a risk that does not make the host unfit, and of its remedy.
	Warning string
}

// Preflight looks at the host and changes nothing. Its error names everything
// that the host lacks; the facts are returned even then.
func (h *Host) Preflight(ctx context.Context, needs Needs) (Facts, error) {
	asked := time.Now()
	out, err := h.output(ctx, "exec sh -s", newScript("facts").call("facts", slices.AppendSeq(slices.Collect(maps.Values(needs.Ports)), maps.Values(needs.UDPPorts))...))
	if err != nil {
		return Facts{}, err
	}
	s := parseSurvey(out)
	facts := s.facts(asked, time.Now())
	facts.Warning = s.sudoWarning(h.user)
	if problems := s.problems(h.user, facts, needs); len(problems) > 0 {
		return facts, needsOperator("%s", strings.Join(problems, "; and "))
	}
	return facts, nil
}

// survey holds the lines of scripts/facts.sh, by their first word.
type survey map[string][]string

func parseSurvey(out string) survey {
	s := survey{}
	for line := range strings.SplitSeq(out, "\n") {
		key, value, _ := strings.Cut(line, " ")
		s[key] = append(s[key], value)
	}
	return s
}

func (s survey) last(key string) string {
	if len(s[key]) == 0 {
		return ""
	}
	return s[key][len(s[key])-1]
}

func (s survey) facts(asked, answered time.Time) Facts {
	facts := Facts{OS: s.last("os"), Architecture: architecture(s.last("machine"))}
	// Not the machine id or the host key, which copies of one image share.
	if boot := s.last("boot"); boot != "" {
		facts.Identity = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, boot, slices.Compact(slices.Sorted(slices.Values(s["address"]))))))
	}
	if seconds, err := strconv.ParseFloat(s.last("clock"), 64); err == nil {
		// The host read its clock between the two, so only a time outside them is an offset.
		switch clock := time.UnixMicro(int64(seconds * 1e6)); {
		case clock.Before(asked):
			facts.ClockOffset = clock.Sub(asked)
		case clock.After(answered):
			facts.ClockOffset = clock.Sub(answered)
		}
	}
	return facts
}

// sudoWarning covers both streams: keys go to the host on standard input, and some come back on standard output.
func (s survey) sudoWarning(user string) string {
	if len(s["sudolog"]) == 0 {
		return ""
	}
	return fmt.Sprintf("sudo logs the %s of commands of user %q, so private keys stay in its I/O log "+
		"(/var/log/sudo-io by default); connect as root, or end sudoers with 'Defaults:%s !log_input, !log_output' "+
		"and remove that user's LOG_INPUT and LOG_OUTPUT tags; then delete the logs",
		strings.Join(s["sudolog"], " and "), user, user)
}

func architecture(machine string) string {
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return machine
}

func (s survey) problems(user string, facts Facts, needs Needs) []string {
	var problems []string
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }

	if kernel := s.last("kernel"); kernel != "" && kernel != "Linux" {
		add("the host runs %s, not Linux", kernel)
	}
	if s["nosystemd"] != nil {
		add("the host does not run systemd")
	}
	if s["lacks"] != nil {
		add("the host lacks %s; install them", strings.Join(s["lacks"], ", "))
	}
	if answer := s.last("nosudo"); strings.Contains(answer, "password") {
		add("sudo asks user %q for a password; allow passwordless sudo or connect as root", user)
	} else if s["nosudo"] != nil {
		add("user %q cannot use sudo (%s); allow passwordless sudo or connect as root", user, answer)
	}
	for option := range strings.SplitSeq(s.last("mount"), ",") {
		if option == "noexec" || option == "ro" {
			add("the file system of %s is mounted %s; programs must be written there and run", homeDir, option)
		}
	}
	if needs.Bundle != nil && facts.Architecture != "" {
		if err := s.checkRoom(needs, facts.Architecture); err != nil {
			add("%s", err)
		}
	}
	if needs.Address.IsValid() && !slices.Contains(s["address"], needs.Address.String()) {
		add("the host does not have the address %s; correct the address or add it to an interface", needs.Address)
	}
	for _, port := range s.taken("listens", needs.Ports) {
		add("port %d is in use by another program; stop that program or use another host", port)
	}
	for _, port := range s.taken("bound", needs.UDPPorts) {
		add("UDP port %d is in use by another program; stop that program or use another host", port)
	}
	if needs.MaxClockOffset > 0 && facts.ClockOffset.Abs() > needs.MaxClockOffset {
		add("the host's clock is off by %s, more than the %s allowed; set it", facts.ClockOffset.Round(time.Second), needs.MaxClockOffset)
	}
	return problems
}

func (s survey) taken(key string, holders map[int]string) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(holders)), func(port int) bool {
		return !slices.Contains(s[key], fmt.Sprintf("%04X", port)) || !slices.Contains(s["pid"], holders[port]+" 0")
	})
}

func (s survey) checkRoom(needs Needs, architecture string) error {
	layers, err := findLayers(needs.Bundle, withRuntime(needs.Layers), architecture, s.last("release"))
	if err != nil {
		return err
	}
	var wanted, blocks, blockSize int64
	for _, layer := range layers {
		if !slices.Contains(s["layer"], hexDigest(layer)) {
			wanted += layer.Size + layer.UnpackedSize
		}
	}
	// Without stat there is no figure, and its absence is reported already.
	if n, _ := fmt.Sscan(s.last("space"), &blocks, &blockSize); n == 2 && wanted > 0 && blocks*blockSize < wanted+spareSpace {
		return fmt.Errorf("%s has %d MB free and needs %d MB; make room", homeDir, blocks*blockSize/1e6, (wanted+spareSpace)/1e6)
	}
	return nil
}
