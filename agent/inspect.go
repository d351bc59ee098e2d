package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// hashPeriod is how long a stamp is trusted. Only the full comparison finds a disk that has changed a file by itself.
const hashPeriod = time.Hour

// soundState is the stamp that a host had when it was last compared in full, and had no drift.
type soundState struct {
	stamp  string
	hashed time.Time
}

// Inspection is the state of a host, as its owner mark and receipt show it.
type Inspection struct {
	// Mark is the host's owner mark, or the zero Owner if it has none.
	Mark Owner
	// Inputs is Run.Inputs of the last run. It is empty if there was none or it did not succeed.
	Inputs string
	// Drift names each thing that is no longer as that run left it.
	Drift []string
	// Probe is the output of the caller's script.
	Probe string
}

// Inspect compares the host with its receipt and then runs probe as Query would,
// all in one shell command that changes nothing and needs no Python. It fails if
// the owner mark would refuse owner, and the Inspection then has only that mark.
//
// It hashes the host's files at the first call, once an hour, and whenever their metadata has changed.
// The probe's variable stamp is a digest of that metadata and of the nftables rules, or empty without a receipt.
func (h *Host) Inspect(ctx context.Context, owner Owner, probe string) (Inspection, error) {
	known := h.sound.Load()
	if known == nil || time.Since(known.hashed) > hashPeriod {
		known = &soundState{stamp: "none"}
	}
	out, err := h.compressedOutput(ctx, newScript("measure").call("inspect", known.stamp)+script(probe))
	if _, exited := errors.AsType[*exitError](err); exited {
		// The preflight reports every problem, while the shell stops at the first.
		if _, problems := h.Preflight(ctx, Needs{}); problems != nil {
			return Inspection{}, problems
		}
	}
	if err != nil {
		return Inspection{}, err
	}
	found, err := parseInspection(out, owner)
	switch stamp := parseRawFacts(strings.TrimSuffix(out, found.Probe)).last("stamp"); {
	case err != nil, len(found.Drift) > 0, stamp == "":
		h.sound.Store(nil)
	case stamp != known.stamp:
		h.sound.Store(&soundState{stamp: stamp, hashed: time.Now()})
	}
	return found, err
}

func parseInspection(out string, owner Owner) (Inspection, error) {
	report, probed, _ := strings.Cut("\n"+out, "\nend\n")
	found := Inspection{Probe: probed}
	recorded := map[string]string{}
	readable := false
	for line := range strings.SplitSeq(report, "\n") {
		tag, rest, _ := strings.Cut(line, " ")
		kind, measured, _ := strings.Cut(rest, " ")
		value, name, _ := strings.Cut(measured, " ")
		subject := kind + " " + name
		switch {
		case tag == "owner":
			found.Mark = parseOwner(rest)
			if err := owner.checkMark(found.Mark); err != nil {
				return Inspection{Mark: found.Mark}, err
			}
		case tag == "was" && kind == "format":
			readable = value == "1"
		case !readable:
		case tag == "was" && kind == "inputs":
			found.Inputs = value
		case tag == "was":
			recorded[subject] = value
		case tag == "is":
			if drift := describeDrift(kind, name, recorded[subject], value); drift != "" {
				found.Drift = append(found.Drift, drift)
			}
		}
	}
	return found, nil
}

func describeDrift(kind, name, was, is string) string {
	switch {
	// A service must run even if it happened to be down when the receipt was written.
	case kind == "running" && is != "active":
		return name + " is not running"
	case kind == "running" || is == was:
		return ""
	case kind == "layer":
		return fmt.Sprintf("layer %s is damaged", name)
	case kind == "script":
		return fmt.Sprintf("what %s manages was changed", name)
	case kind == "unit":
		return fmt.Sprintf("unit %s is %s", name, is)
	case is == "absent":
		return fmt.Sprintf("%s %s is missing", kind, name)
	}
	return fmt.Sprintf("%s %s was changed", kind, name)
}
