package machine

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/reconcile"
)

//go:embed rivals.sh
var rivalsScript string

// Needs are those that every service has of the host at a private address.
func Needs(b *bundle.Bundle, address string) agent.Needs {
	return agent.Needs{Bundle: b, Address: netip.MustParseAddr(address), Ports: map[int]string{}, MaxClockOffset: pki.Backdate - time.Hour}
}

// Rival describes an installation of a service's program that is not Airlift's.
type Rival struct {
	// Program is the name of its processes, and Unit that of its usual unit, if any.
	Program, Unit string
	// Files are shell patterns for its data and its configuration.
	Files string
}

// Preflight is that of the host, and a search for the rival.
func (r Rival) Preflight(ctx context.Context, host *agent.Host, needs agent.Needs) error {
	_, unfit := host.Preflight(ctx, needs)
	traces, err := host.Query(ctx, fmt.Sprintf("program=%s unit=%s\nset -- %s\n%s", r.Program, r.Unit, r.Files, rivalsScript))
	if err != nil && unfit == nil {
		return err
	}
	if traces == "" {
		return unfit
	}
	return errors.Join(reconcile.NeedsOperator("the host has an %s that is not Airlift's (%s), which is never touched; remove it or use another host",
		r.Program, strings.ReplaceAll(strings.TrimSpace(traces), "\n", ", ")), unfit)
}

// Opening is what a host's own firewall must let in.
type Opening struct {
	Protocol string `json:"protocol"`
	Source   string `json:"source"`
	Port     int    `json:"port"`
}
