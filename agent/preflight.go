package agent

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/bundle"
)

// spareSpace is needed beyond the layers, for block rounding and a service's first files.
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
	// Services says that systemd will run programs from the layers, in sandboxes and under accounts of their own.
	// The host's systemd, permissions and security policies must then allow that.
	Services bool
}

// Preflight checks the host and changes nothing. Its error names everything that
// the host lacks, and unwraps to one error for each problem. The facts are returned even then.
func (h *Host) Preflight(ctx context.Context, needs Needs) (Facts, error) {
	units := slices.Collect(maps.Values(needs.Ports))
	units = slices.AppendSeq(units, maps.Values(needs.UDPPorts))
	asked := time.Now()
	out, err := h.output(ctx, userShell, newScript("facts").call("facts", units...))
	if err != nil {
		return Facts{}, err
	}
	raw := parseRawFacts(out)
	h.platform.Store(&platform{raw.architecture(), raw.last("release"), time.Now()})
	facts := raw.facts(h.user, asked, time.Now())
	return facts, raw.check(h.user, facts, needs)
}

// check returns a *problemsError, or nil for a fit host.
func (r rawFacts) check(user string, facts Facts, needs Needs) error {
	problems := slices.Concat(
		r.systemProblems(),
		r.sudoProblems(user),
		r.mountProblems(),
		r.serviceProblems(user, needs),
		r.layerProblems(needs, facts.Architecture),
		r.networkProblems(needs),
		clockProblems(facts.ClockOffset, needs.MaxClockOffset),
	)
	if len(problems) == 0 {
		return nil
	}
	return &problemsError{problems}
}

func (r rawFacts) systemProblems() []error {
	var problems []error
	if kernel := r.last("kernel"); kernel != "" && kernel != "Linux" {
		problems = append(problems, needsOperator("the host runs %s, not Linux", kernel))
	}
	if r["nosystemd"] != nil {
		problems = append(problems, needsOperator("the host does not run systemd"))
	}
	if r["lacks"] != nil {
		cause := needsOperator("the host lacks %s", strings.Join(r["lacks"], ", "))
		problems = append(problems, withRemedy(cause, "install them from the system's installation media"))
	}
	return problems
}

func (r rawFacts) sudoProblems(user string) []error {
	if r["nosudo"] == nil {
		return nil
	}
	answer := r.last("nosudo")
	cause := needsOperator("user %q cannot use sudo (%s)", user, answer)
	remedy := "allow passwordless sudo or connect as root"
	switch {
	// The second is how sudo-rs says it.
	case strings.Contains(answer, "password"), strings.Contains(answer, "authentication is required"):
		cause = needsOperator("sudo asks user %q for a password", user)
	case strings.Contains(answer, "must have a tty"):
		cause = needsOperator("sudo requires a terminal of user %q", user)
		remedy = fmt.Sprintf("end sudoers with 'Defaults:%s !requiretty', or connect as root", user)
	}
	return []error{withRemedy(cause, remedy)}
}

func (r rawFacts) mountProblems() []error {
	var problems []error
	for _, link := range r["dangling"] {
		cause := needsOperator("%s is a link to a directory that does not exist", link)
		problems = append(problems, withRemedy(cause, "make that directory, or remove the link"))
	}
	for option := range strings.SplitSeq(r.last("mount"), ",") {
		if option == "noexec" || option == "ro" {
			cause := needsOperator("the file system of %s is mounted %s", homeDir, option)
			problems = append(problems, withRemedy(cause, "programs must be written there and run, so mount it "+
				"without that option, or mount another file system at "+homeDir))
		}
	}
	return problems
}

// layerProblems checks that the bundle has the layers for this host, and that the host has room for them.
func (r rawFacts) layerProblems(needs Needs, architecture string) []error {
	if needs.Bundle == nil || architecture == "" {
		return nil
	}
	layers, err := findLayers(needs.Bundle, withRuntime(needs.Layers), architecture, r.last("release"))
	if err != nil {
		return []error{err}
	}
	var missingBytes int64
	for _, layer := range layers {
		if !slices.Contains(r["layer"], hexDigest(layer)) {
			missingBytes += layer.Size + layer.UnpackedSize
		}
	}
	needed := missingBytes + spareSpace
	free, known := r.freeSpace()
	if !known || missingBytes == 0 || free >= needed {
		return nil
	}
	cause := needsOperator("%s has %d MB free and needs %d MB", homeDir, free/1e6, needed/1e6)
	return []error{withRemedy(cause, "make room")}
}

// freeSpace is unknown on a host without stat, which is reported as a missing program.
func (r rawFacts) freeSpace() (bytes int64, known bool) {
	var blocks, blockSize int64
	_, err := fmt.Sscan(r.last("space"), &blocks, &blockSize)
	return blocks * blockSize, err == nil
}

func (r rawFacts) networkProblems(needs Needs) []error {
	const freeThePort = "stop that program or use another host"
	var problems []error
	if needs.Address.IsValid() && !slices.Contains(r["address"], needs.Address.String()) {
		cause := needsOperator("the host does not have the address %s", needs.Address)
		problems = append(problems, withRemedy(cause, "correct the address or add it to an interface"))
	}
	for _, port := range r.takenPorts("listens", needs.Ports) {
		cause := needsOperator("port %d is in use by another program", port)
		problems = append(problems, withRemedy(cause, freeThePort))
	}
	for _, port := range r.takenPorts("bound", needs.UDPPorts) {
		cause := needsOperator("UDP port %d is in use by another program", port)
		problems = append(problems, withRemedy(cause, freeThePort))
	}
	return problems
}

// takenPorts returns the ports that are in use although the unit that may hold them is not running.
func (r rawFacts) takenPorts(key string, units map[int]string) []int {
	var taken []int
	for _, port := range slices.Sorted(maps.Keys(units)) {
		inUse := slices.Contains(r[key], fmt.Sprintf("%04X", port))
		unitStopped := slices.Contains(r["pid"], units[port]+" 0")
		if inUse && unitStopped {
			taken = append(taken, port)
		}
	}
	return taken
}

func clockProblems(offset, limit time.Duration) []error {
	if limit <= 0 || offset.Abs() <= limit {
		return nil
	}
	cause := needsOperator("the host's clock is off by %s, more than the %s allowed", offset.Round(time.Second), limit)
	return []error{withRemedy(cause, "set it")}
}
