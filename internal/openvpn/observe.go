package openvpn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
)

var errGone = errors.New("the hosting command says that this VM is gone")

// observe looks at the host, and changes nothing.
func (s *server) observe(ctx context.Context) (situation, error) {
	if s.vm.Machine != nil && s.fault == nil {
		s.fault = s.observeHost(ctx)
	}
	if err := s.pass.Err(); err != nil {
		return situation{}, err
	}
	return s.situation()
}

// observeHost checks the receipt once in a pass.
func (s *server) observeHost(ctx context.Context) (err error) {
	if s.host != nil {
		output, err := s.host.Query(ctx, probeScript)
		s.probe = parseProbe(output)
		return err
	}
	if s.host, err = s.Connections.Get(ctx, s.vm.MachineID); err != nil {
		if s.Hosting.IsGone(ctx, s.vm.MachineID) {
			return errGone
		}
		return err
	}
	var found agent.Inspection
	if generation := s.resource.Metadata.Generation; s.pass == nil {
		found, s.owner, err = s.Hosting.Peek(ctx, s.host, s.vm.Claim, generation, probeScript)
	} else {
		found, s.owner, err = s.Hosting.Inspect(ctx, s.host, s.vm.MachineID, generation, probeScript)
	}
	if err != nil {
		s.rejected = errors.Is(err, agent.ErrOtherOwner)
		return err
	}
	if s.probe, s.drift, s.tunnel.ipv6 = parseProbe(found.Probe), found.Drift, ""; s.probe["ipv6"] != nil {
		s.tunnel.ipv6 = ipv6Of(s.resource.Key())
	}
	run, needs := s.planRun()
	wanted, err := run.Inputs()
	s.markBehind = found.Mark.Generation < s.owner.Generation
	// Until the spec moves on, a newer bundle or playbook is no reason to touch the host.
	if s.needsRun = found.Inputs == "" || len(found.Drift) > 0 || s.markBehind && found.Inputs != wanted; s.needsRun {
		marked := found.Mark != agent.Owner{}
		s.unfit = s.preflight(ctx, needs, marked)
		s.rejected = !marked && errors.Is(s.unfit, agent.ErrNeedsOperator) && !s.tunnel.ipv4.Contains(s.probe.loginSource())
	}
	return err
}

func (s *server) situation() (situation, error) {
	gone := errors.Is(s.fault, errGone) && !s.vm.Retired
	seen := situation{
		label: "the new VM", vacant: s.vm.Machine == nil || gone, workable: s.vm.Machine != nil && s.fault == nil,
		addressPending: s.floating != nil && s.publicAddress == "",
		unfit:          s.unfit != nil, markBehind: s.markBehind, installed: s.probe["installed"] != nil && !s.damaged, unconfirmed: s.probe["unconfirmed"] != nil,
		pki:   s.record.workFor(s.users, s.publicAddress, s.now),
		vpn:   service{true, s.probe.says("running", vpnUnit), s.probe.says("stale", vpnUnit)},
		links: service{s.publicAddress != "", s.probe.says("running", linksUnit), s.probe.says("stale", linksUnit)},
	}
	if seen.needsRun = s.needsRun || seen.vacant; !seen.vacant {
		seen.label = machine.Label(s.vm.Machine)
	}
	if gone {
		seen.gone = s.vm.Label() // it held nothing that the store does not
	}
	for _, h := range s.retired {
		seen.retired = append(seen.retired, h.Label())
	}
	had, wanted := s.record.Attachment, s.attachment()
	seen.detach = had.FloatingID != "" && (had.FloatingID != wanted.FloatingID || had.ClaimID != wanted.ClaimID)
	seen.attach = wanted.Done && had != wanted

	err := s.decideAccess()
	seen.intruders = slices.DeleteFunc(slices.Clone(s.probe[clientsDir]), func(id string) bool { return s.grants[id].ID != "" })
	seen.crlBehind = s.record.CRL != "" && s.probe.says("running", vpnUnit) && !s.probe.has(s.crl())
	seen.unpublished = s.probe[cutDir] != nil || !s.probe.says("loaded", digest(s.access)) ||
		slices.ContainsFunc(s.files(), func(f file) bool { return !s.probe.has(f) })
	return seen, err
}

// enforces says that the host holds to the access that was decided, and has looked up each name.
func (s *server) enforces() bool {
	return s.fault == nil && s.probe[cutDir] == nil && s.probe.says("applied", digest(s.access))
}

func (s *server) serves() bool { return s.fault == nil && s.probe["connected"] != nil }

// verify returns nil if all that should answer does.
func (s *server) verify(ctx context.Context) error {
	if s.floating != nil && s.publicAddress == "" {
		if status := s.floating.Status; status.State == resource.UnableToReconcile {
			return reconcile.NeedsOperator("%s has no address: %s", s.floating, status.Message)
		}
		return reconcile.Waiting("the address of %s", s.floating)
	}
	err := cmp.Or(s.fault, s.unfit)
	if s.fault == nil && s.probe["installed"] != nil {
		err = errors.Join(err, s.askServices(ctx))
	} else if err == nil {
		err = errors.New("the server is not installed")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.vm.Label(), err)
	}
	return nil
}

func (s *server) askServices(ctx context.Context) error {
	trust := s.record.Authority.Trust()
	trust.ServerName = s.publicAddress
	client := machine.HTTPClient(s.host, trust)
	var errs []error
	if !s.serves() {
		errs = append(errs, errors.New("OpenVPN shows no sign of life"))
	}
	if !s.enforces() {
		errs = append(errs, errors.New("the keeper has not yet applied the users' access; the host's resolver may be slow"))
	}
	if s.publicAddress != "" {
		errs = append(errs, askNginx(ctx, client, net.JoinHostPort(s.privateAddress, strconv.Itoa(linksPort(s.spec)))))
	}
	// On a host that lacks its run, whatever answers on an addon's port may not be the addon.
	if !s.needsRun {
		var err error
		s.addons, err = s.Addons.Observe(ctx, client, s.spec.Addons, s.privateAddress)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func askNginx(ctx context.Context, client *http.Client, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("nginx does not answer: %w", err)
	}
	return response.Body.Close()
}

func (s *server) status() resource.Observed {
	if s.predecessor != nil {
		return s.predecessor.status
	}
	if s.vm.Machine == nil {
		return resource.Observed{}
	}
	service := s.Addons.Status(s.spec.Addons, s.addons)
	service.CACert, service.Port = s.record.Authority.Certificate, s.spec.Port
	service.Warnings = s.vm.Warnings()
	return resource.Observed{
		ServiceStatus: service,
		AddressStatus: &resource.AddressStatus{PublicIPv4: s.publicAddress},
		AccessStatus:  &resource.AccessStatus{UnresolvedDomains: s.probe["unresolved"]},
		VpnStatus: &resource.VpnStatus{
			Machine: s.vm.Machine.Metadata.Name, MachineID: s.vm.Machine.Metadata.ID, PrivateIPv4: s.privateAddress,
			Serving: s.serves(), ConnectedUsers: s.probe.number("connected"),
		},
	}
}
