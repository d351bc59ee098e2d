package openvpn

import (
	"context"
	"errors"
	"net/netip"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/service"
)

// existingInstall names no unit, since the package's own starts nothing without these files.
func existingInstall() hosts.ExistingInstall {
	return hosts.ExistingInstall{
		Program: "openvpn",
		Files:   []string{"/etc/openvpn/*.conf", "/etc/openvpn/server/*.conf", "/etc/openvpn/client/*.conf"},
	}
}

// Fitness is a hosts.Fitness.
func (c Controller) Fitness(ctx context.Context, host hosts.Host, address string) error {
	output, err := host.Query(ctx, probeScript())
	if err != nil {
		return err
	}
	facts := service.ParseFacts(output)
	way := chooseInstallation(c.Bundle, facts)
	lacking := way.checkPrerequisites(facts)
	if lacking == nil && way == fromPackages {
		lacking = c.solutions.check(ctx, c.Bundle, host, facts)
	}

	withoutPorts := hosts.Needs(c.Bundle, address)
	withoutPorts.Layers = []agent.LayerRef{{Name: way.component()}}
	needs := withoutPorts
	needs.Ports = map[int]string{httpsPort: linksUnit() + ".service"}
	needs.UDPPorts = map[int]string{defaultPort: vpnUnit() + ".service"}
	unfit := existingInstall().Preflight(ctx, host, needs)
	if unfit == nil || lacking != nil {
		return errors.Join(unfit, lacking)
	}
	if existingInstall().Preflight(ctx, host, withoutPorts) == nil {
		return hosts.PortsError{Cause: unfit}
	}
	return unfit
}

// checkFit adds what only a VPN server asks of a host to the preflight's verdict.
func (d *deployment) checkFit(ctx context.Context, preflight error) error {
	err := errors.Join(preflight, d.installation().checkPrerequisites(d.host.Facts))
	if err == nil && !d.host.Marked && d.installation() == fromPackages {
		err = solve(ctx, d.Bundle, d.host.Conn(), d.host.Facts)
	}
	sshPort := d.host.Facts.Int("ssh")
	switch {
	case d.tunnelHidesLogin():
		return unfit("Airlift logs in from %s, which the tunnel's range %s would swallow",
			d.loginSource(), d.tunnelRange()).WithRemedy("choose another tunnelCidr")
	case sshPort == 0:
		return errors.Join(err, unfit("the login has no SSH_CONNECTION, so the firewall could lock Airlift out"))
	case d.desired().Needs.Ports[sshPort] != "":
		return unfit("port %d is sshd's", sshPort)
	}
	return err
}

// tunnelHidesLogin is a fault of the spec, which another host would not fix.
func (d *deployment) tunnelHidesLogin() bool { return d.tunnelRange().Contains(d.loginSource()) }

// loginSource is the address from which the host sees Airlift log in.
func (d *deployment) loginSource() netip.Addr {
	from, _ := netip.ParseAddr(d.host.Facts.Text("from")) // no range holds the zero address
	return from
}

func unfit(format string, args ...any) *condition.Error {
	return condition.New(condition.PreflightFailed, format, args...).NeedsOperator()
}
