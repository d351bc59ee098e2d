package openvpn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

// The reasons of a VPN's own conditions.
const (
	// NoAddress says that the server's floating IP has failed to get an address.
	NoAddress condition.Reason = "NoAddress"
	// AccessNotApplied says that the keeper does not enforce the users' current access yet.
	AccessNotApplied condition.Reason = "AccessNotApplied"
	// TunnelFull says that the tunnel's range has no address for a user.
	TunnelFull condition.Reason = "TunnelFull"
	// ServerFailing says that a user or its settings wait for a server that has a fault.
	ServerFailing condition.Reason = "ServerFailing"
	// ClockOff says that the host's clock is too far off for TOTP codes.
	ClockOff condition.Reason = "ClockOff"
	// PackagesWaiting says that the bundle has newer packages than the server runs on.
	PackagesWaiting condition.Reason = "PackagesWaiting"
	// DeviceConflict says that a profile was in use on more devices than it may be.
	DeviceConflict condition.Reason = "DeviceConflict"
	// TooManyRoutes says that some clients cannot take all of a user's routes.
	TooManyRoutes condition.Reason = "TooManyRoutes"
)

// Observe implements service.Deployment.
func (d *deployment) Observe(ctx context.Context) error {
	d.observeHost(ctx)
	if !d.DryRun() {
		d.observePackages(ctx)
	}
	if err := d.decideAccess(); err != nil {
		return err
	}
	d.seen = d.state()
	d.steps = plan(d.seen)
	d.fault = nil
	if !d.DryRun() && (d.needsProof() || d.Resource.Status.Paused) {
		d.fault = d.verify(ctx)
	}
	return nil
}

func (d *deployment) observeHost(ctx context.Context) {
	host := d.host
	asked := time.Now()
	inspected := host.Observe(ctx, probeScript(), func() (service.Desired, error) { return d.desired(), nil })
	d.clockOffset = clockOffset(host.Facts.Text("clock"), asked, time.Now())
	switch {
	case condition.Has(host.Fault, condition.OtherOwner):
		d.rejected = true
	case inspected && host.NeedsRun:
		host.Unfit = d.checkFit(ctx, host.Unfit)
		d.rejected = !host.Marked && reconcile.IsPermanent(host.Unfit) && !d.tunnelHidesLogin()
	}
}

func (d *deployment) state() state {
	host := d.host
	facts := host.Facts
	rec := d.record.Get()
	s := state{
		label:            "the new VM",
		vacant:           host.Machine == nil,
		manageable:       host.Machine != nil && host.Fault == nil,
		awaitsAddress:    d.awaitsAddress() && !d.DryRun(),
		unfit:            host.Unfit != nil,
		markBehind:       host.MarkBehind,
		installed:        facts.Has("installed") && !d.damaged,
		unconfirmed:      facts.Has("unconfirmed"),
		pki:              d.pkiWork(),
		outdatedPackages: d.upgradeIsDue(),
		locked:           !d.DryRun() && d.awaitedLock() != "",
		vpn:              d.unitState(vpnUnit(), true),
		links:            d.unitState(linksUnit(), d.publicAddress != ""),
		unpublished:      facts.Has("cut") || !facts.Says("loaded", digest(d.access)) || len(d.unpublishedFiles()) > 0,
	}
	s.unpublished = s.unpublished || d.keyIsStaged()
	s.crlBehind = rec.CRL != "" && s.vpn.running && !d.isPublished(d.crl())
	// A VM that is gone held nothing that the store does not.
	if host.Gone && !host.Retired {
		s.gone = host.Label()
		s.vacant = true
	}
	if !s.vacant {
		s.label = host.Label()
	}
	s.needsRun = host.NeedsRun || s.vacant
	for _, h := range d.retired {
		s.retired = append(s.retired, h.Label())
	}
	for _, id := range facts["admitted"] {
		if _, granted := d.grants[id]; !granted {
			s.unauthorized = append(s.unauthorized, id)
		}
	}

	had := rec.Attachment
	wanted := d.attachment()
	s.detach = had.FloatingID != "" && (had.FloatingID != wanted.FloatingID || had.ClaimID != wanted.ClaimID)
	s.attach = wanted.Done && had != wanted
	return s
}

func (d *deployment) unitState(unit string, wanted bool) unitState {
	facts := d.host.Facts
	return unitState{wanted: wanted, running: facts.Says("running", unit), stale: facts.Says("stale", unit)}
}

// enforces says that the host holds to the access that was decided, and has looked up each name.
func (d *deployment) enforces() bool {
	return d.host.Fault == nil && !d.host.Facts.Has("cut") && d.host.Facts.Says("applied", digest(d.access))
}

func (d *deployment) serves() bool { return d.host.Fault == nil && d.host.Facts.Has("connected") }

func (d *deployment) isInstalled() bool { return d.host.Fault == nil && d.host.Facts.Has("installed") }

// hasOldKeeper is as tunnel.oldKeeper.
func (d *deployment) hasOldKeeper() bool {
	return d.host.Facts.Has("installed") && !d.host.Facts.Has("keeper-admits")
}

// verify returns nil if all that should answer does.
func (d *deployment) verify(ctx context.Context) error {
	if d.awaitsAddress() {
		if status := d.floating.Status; status.State == resource.UnableToReconcile {
			return condition.New(NoAddress, "%s has no address: %s", d.floating, status.Message).NeedsOperator()
		}
		return reconcile.Waiting("the address of %s", d.floating)
	}
	err := cmp.Or(d.host.Fault, d.host.Unfit)
	switch {
	case d.isInstalled():
		err = errors.Join(err, d.askServices(ctx), d.upgradeFault)
	case d.seen.locked:
		return reconcile.Advancing(d.awaitedLock())
	case err == nil:
		err = condition.New(condition.Unhealthy, "the server is not installed")
	}
	if err == nil && d.seen.locked {
		return reconcile.Advancing(d.awaitedLock())
	}
	return d.host.Attribute(err)
}

func (d *deployment) askServices(ctx context.Context) error {
	trust := pki.Trust(d.record.Get().Authority.Certificate + d.siteAnchors().Issuer)
	trust.ServerName = d.publicAddress
	client := d.host.HTTPClient(trust)
	var errs []error
	if !d.serves() {
		errs = append(errs, condition.New(condition.Unhealthy, "OpenVPN shows no sign of life"))
	}
	if !d.enforces() {
		errs = append(errs, condition.New(AccessNotApplied,
			"the keeper has not yet applied the users' access; the host's resolver may be slow"))
	}
	if d.publicAddress != "" {
		address := net.JoinHostPort(d.privateAddress(), strconv.Itoa(linksPort(d.spec)))
		errs = append(errs, askNginx(ctx, client, address))
	}
	// On a host that lacks its run, whatever answers on an addon's port may not be the addon.
	if !d.host.NeedsRun {
		addons, err := d.Addons.Observe(ctx, d.host.Conn(), d.spec.Addons, d.privateAddress())
		d.addons = addons
		errs = append(errs, err)
	}
	d.outsideWarning = nil
	if err := errors.Join(errs...); err != nil || d.host.NeedsRun {
		return err
	}
	return d.checkFromOutside(ctx)
}

func askNginx(ctx context.Context, client *http.Client, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return condition.New(condition.Degraded, "nginx does not answer: %w", err)
	}
	return response.Body.Close()
}
