package hosts

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
)

// Needs are those that every service has of the host at a private address.
func Needs(b *bundle.Bundle, address string) agent.Needs {
	return agent.Needs{
		Bundle:         b,
		Address:        netip.MustParseAddr(address),
		Ports:          map[int]string{},
		MaxClockOffset: pki.Backdate - time.Hour,
		Services:       true,
	}
}

// Fitness tells what a host lacks for a new service of one kind, with its default settings.
type Fitness func(ctx context.Context, host Host, address string) error

// Advice returns a service's warnings about a host that is fit for it. The holder is the resource of that kind
// which has the host, or nil if the host is free.
type Advice func(holder *resource.Resource, facts agent.Facts) []string

// PortsError is the verdict of a Fitness when the service would fit with other ports.
type PortsError struct{ Cause error }

func (e PortsError) Error() string { return e.Cause.Error() }
func (e PortsError) Unwrap() error { return e.Cause }

// ExistingInstall describes how to recognize an installation of a service's program that is not Airlift's.
type ExistingInstall struct {
	// Program is the name of its processes, and Unit that of its usual unit, if any.
	Program, Unit string
	// Files are shell patterns for its data and its configuration.
	Files []string
}

// Preflight is that of the host, and a search for such an installation. The zero ExistingInstall searches for none.
func (e ExistingInstall) Preflight(ctx context.Context, host Host, needs agent.Needs) error {
	_, unfit := host.Preflight(ctx, needs)
	unfit = Classify(condition.PreflightFailed, unfit)
	if e.Program == "" {
		return unfit
	}
	traces, err := host.Query(ctx, e.script())
	if err != nil && unfit == nil {
		return Classify(condition.PreflightFailed, err)
	}
	if traces == "" {
		return unfit
	}
	traces = strings.ReplaceAll(strings.TrimSpace(traces), "\n", ", ")
	found := condition.New(condition.PreflightFailed,
		"the host has an %s that is not Airlift's (%s), which is never touched", e.Program, traces)
	return errors.Join(found.WithRemedy("remove it or use another host").NeedsOperator(), unfit)
}

func (e ExistingInstall) script() Script {
	return scripts().Script("existing_install", Vars{"program": e.Program, "unit": e.Unit}, e.Files...)
}

// Opening is what a host's own firewall must let in.
type Opening struct {
	Protocol string `json:"protocol"`
	Source   string `json:"source"`
	Port     int    `json:"port"`
}

// Warning makes a condition of the warning in a host's facts, whose remedy follows its first semicolon.
func Warning(text string) error {
	message, remedy, _ := strings.Cut(text, "; ")
	return condition.New(condition.HostWarning, "%s", message).WithRemedy("%s", remedy)
}
