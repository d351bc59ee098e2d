package service

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Every other probe runs on the service's own host, and so passes no firewall.

// SkipOutsideLabel marks a service that no other Machine is meant to reach.
const SkipOutsideLabel = "skip-outside-check"

const (
	mostNeighbours   = 3
	neighbourTimeout = 15 * time.Second
	// These say for how long a verdict holds. A service logs each try, so an open port is tried seldom.
	openHolds     = 10 * time.Minute
	notTriedHolds = time.Minute
	closedHolds   = 5 * time.Second
)

// CheckFromOutside tries a port that is known to work on the host itself from other hosts of the VPC. The error has
// the reason condition.PortClosed if none gets through, and condition.NotCheckedFromOutside if none could try.
func (h *Host) CheckFromOutside(ctx context.Context, vpc []netip.Prefix, port hosts.Port) error {
	r := h.pass.Resource
	if _, skipped := r.Metadata.Labels[SkipOutsideLabel]; skipped || h.pass.DryRun() {
		return nil
	}
	key := fmt.Sprint(r.Key(), r.Metadata.Generation, port.Protocol, port.Address)
	return h.pass.Connections.RememberReach(h.MachineID, key, func() (time.Duration, error) {
		holds, verdict := h.tryFromOutside(ctx, vpc, port)
		if ctx.Err() != nil {
			return 0, nil //nolint:nilerr // a try that was cut short is no verdict
		}
		return holds, verdict
	})
}

func (h *Host) tryFromOutside(ctx context.Context, vpc []netip.Prefix, port hosts.Port) (time.Duration, error) {
	direct := h.conn.TryDirectly(ctx, port, vpc)
	if direct == hosts.Open {
		return openHolds, nil
	}
	neighbours, err := store.Fetch(ctx, h.pass.Store, h.findNeighbours)
	if err != nil {
		return 0, nil //nolint:nilerr // the store's failure ends the pass by itself
	}
	found := make([]hosts.Reach, len(neighbours))
	parallel.Each(neighbours, func(neighbour *hosting.VM) error {
		ctx, cancel := context.WithTimeout(ctx, neighbourTimeout)
		defer cancel()
		if conn, err := h.pass.Connections.Get(ctx, neighbour.ID); err == nil {
			found[slices.Index(neighbours, neighbour)] = hosts.TryFrom(ctx, conn, port)
		}
		return nil
	})
	var shutOut []string
	for i, reach := range found {
		switch reach {
		case hosts.Open:
			return openHolds, nil
		case hosts.Closed:
			shutOut = append(shutOut, neighbours[i].PrivateIPv4)
		case hosts.NotTried:
		}
	}
	const orSkip = "or label the service " + SkipOutsideLabel + "=true"
	if len(shutOut) > 0 {
		const message = "port %s works on the host itself, but cannot be reached from %s"
		return closedHolds, condition.New(condition.PortClosed, message, port, strings.Join(shutOut, " or ")).
			WithRemedy("open it in the host's firewall and the network's, " + orSkip).NeedsOperator()
	}
	// The daemon's own failure proves nothing, since it is promised no more than SSH.
	message := "port %s was not checked from outside the host, since no other Machine of the VPC could try it"
	if direct == hosts.Closed {
		message = "port %s cannot be reached from the daemon's machine, and no other Machine of the VPC could try it"
	}
	return notTriedHolds, condition.New(condition.NotCheckedFromOutside, message, port).
		WithRemedy("try it from a client; then register another Machine there, " + orSkip)
}

// findNeighbours prefers the host's own subnet. It keeps to its folder, since another tenant's host could lie.
func (h *Host) findNeighbours(tx *store.Tx) (found []*hosting.VM, err error) {
	own, err := tx.Get(h.MachineID)
	if err != nil {
		return nil, err
	}
	subnets, err := subnetsAround(tx, h.Machine.SubnetID)
	if err != nil {
		return nil, err
	}
	for _, subnet := range subnets {
		referrers, err := tx.Referrers(subnet)
		if err != nil {
			return nil, err
		}
		for _, r := range referrers {
			spec, isVM := r.Spec.(hosting.VMSpec)
			usable := isVM && r.Status.State == resource.Reconciled && !r.Status.Drained
			if !usable || r.Key() == own.Key() || resource.Key(r.Metadata.FolderID) != resource.Key(own.Metadata.FolderID) {
				continue
			}
			found = append(found, spec.VM(r))
			if len(found) == mostNeighbours {
				return found, nil
			}
		}
	}
	return found, nil
}

// subnetsAround returns the subnet's id, and then those of the others in its network, which is all that it refers to.
func subnetsAround(tx *store.Tx, subnetID string) ([]string, error) {
	subnet, err := tx.Get(subnetID)
	if err != nil {
		return nil, err
	}
	siblings, err := tx.Referrers(*subnet.Spec.References()[0].Value)
	ids := []string{subnet.Key()}
	for _, r := range siblings {
		if r.Kind == subnet.Kind && r.Key() != subnet.Key() {
			ids = append(ids, r.Key())
		}
	}
	return ids, err
}
