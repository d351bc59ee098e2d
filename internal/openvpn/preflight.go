package openvpn

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
)

// The package's own unit starts nothing without these files, so it is no sign.
func rival() machine.Rival {
	return machine.Rival{Program: "openvpn", Files: "/etc/openvpn/*.conf /etc/openvpn/server/*.conf /etc/openvpn/client/*.conf"}
}

// Fitness is a machine.Fitness.
func (c *Controller) Fitness(ctx context.Context, host *agent.Host, address string) error {
	needs := machine.Needs(c.Bundle, address)
	needs.Layers, needs.UDPPorts = []agent.LayerRef{{Name: component}}, map[int]string{defaultPort: vpnUnit + ".service"}
	needs.Ports[linksPort(&resource.OpenVpn{})] = linksUnit + ".service"
	output, err := host.Query(ctx, probeScript)
	if err != nil {
		return err
	}
	lacking := parseProbe(output).lacking()
	unfit := rival().Preflight(ctx, host, needs)
	if unfit == nil || lacking != nil {
		return errors.Join(unfit, lacking)
	}
	needs.Ports, needs.UDPPorts = nil, nil
	if rival().Preflight(ctx, host, needs) == nil {
		return machine.PortsError{Cause: unfit}
	}
	return unfit
}

// loginSource is the address from which the host sees Airlift log in.
func (p probe) loginSource() netip.Addr {
	from, _ := netip.ParseAddr(strings.Join(p["from"], "")) // no range holds the zero address
	return from
}

func (p probe) lacking() error {
	if p["lacks"] == nil {
		return nil
	}
	return reconcile.NeedsOperator("a VPN server needs %s, which the host lacks", strings.Join(p["lacks"], " and "))
}

// preflight looks for a rival only on a host that is not ours yet: one that came later must not hold up repairs.
func (s *server) preflight(ctx context.Context, needs agent.Needs, marked bool) (err error) {
	if marked {
		_, err = s.host.Preflight(ctx, needs)
	} else {
		err = rival().Preflight(ctx, s.host, needs)
	}
	err = errors.Join(err, s.probe.lacking())
	from := s.probe.loginSource()
	switch ssh := s.probe.number("ssh"); {
	case s.tunnel.ipv4.Contains(from):
		return reconcile.NeedsOperator("Airlift logs in from %s, which the tunnel's range %s would swallow; choose another tunnelCidr", from, s.tunnel.ipv4)
	case ssh == 0:
		return errors.Join(err, reconcile.NeedsOperator("the login has no SSH_CONNECTION, so the firewall could lock Airlift out"))
	case needs.Ports[ssh] != "":
		return reconcile.NeedsOperator("port %d is sshd's", ssh)
	}
	return err
}
