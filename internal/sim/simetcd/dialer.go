package simetcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/sim"
)

const (
	clientPort   = 2379
	metricsPort  = "2381"
	stageAddress = "127.0.0.1:2383"
	drillAddress = "127.0.0.1:2385"
	loginTimeout = 10 * time.Second
)

var (
	errRefused  = errors.New("connection refused")
	errNoQuorum = errors.New("no leader")
)

// listener returns the process that answers at the endpoint.
func (p *Program) listener(e etcd.Endpoint, overHTTP bool) (*process, error) {
	p.settle()
	from := p.hostOn(e.Via.(*sim.Conn).Machine())
	if e.Address == stageAddress && from != nil && from.stage != nil {
		return from.stage, nil
	}
	if e.Address == drillAddress && from != nil && from.drill != nil {
		return from.drill, nil
	}
	address, port, err := net.SplitHostPort(e.Address)
	if err != nil {
		return nil, err
	}
	h := p.hostOn(p.world.MachineAt(address))
	if h == nil || h.etcd == nil || h.etcd.address != address || !h.etcd.answers() {
		return nil, errRefused
	}
	if port == metricsPort {
		return h.etcd, nil
	}
	served := clientPort
	if overHTTP {
		served = h.etcd.httpPort
	}
	shutOut := h != from && (!h.open || !h.connected())
	if shutOut || port != strconv.Itoa(served) {
		return nil, errRefused
	}
	return h.etcd, nil
}

// handshake checks both ends' certificates.
func handshake(e etcd.Endpoint, server *process) error {
	address, _, _ := net.SplitHostPort(e.Address)
	if err := verify(decodeChain(cmp.Or(server.stagePEM, server.host.serverPEM)), e.TLS.RootCAs, address); err != nil {
		return err
	}
	if !server.clientCertificates {
		return nil
	}
	if e.TLS.GetClientCertificate == nil {
		return errors.New("tls: certificate required")
	}
	certificate, err := e.TLS.GetClientCertificate(nil)
	if err != nil {
		return err
	}
	return verify(certificate.Certificate, poolOf(server.authority), "")
}

// Health implements etcd.Dialer.
func (p *Program) Health(ctx context.Context, e etcd.Endpoint) error {
	_, err := p.Examine(ctx, e)
	return err
}

// Examine implements etcd.Dialer. It leaves the certificates to Dial, which is called less often.
func (p *Program) Examine(ctx context.Context, e etcd.Endpoint) (etcd.Versions, error) {
	ctx, cancel := context.WithTimeout(ctx, hosts.ProbeTimeout)
	defer cancel()
	var versions etcd.Versions
	err := e.Via.(*sim.Conn).Look(ctx, func() error {
		server, err := p.listener(e, true)
		if err != nil {
			return err
		}
		if !server.inQuorum() {
			return errNoQuorum
		}
		versions = etcd.Versions{Server: server.version, Cluster: server.disk.cluster.minor + ".0"}
		return nil
	})
	if errors.Is(err, errNoQuorum) {
		pause(ctx, time.Second)
	}
	if err != nil {
		return etcd.Versions{}, fmt.Errorf("etcd is not healthy: %w", err)
	}
	return versions, nil
}

// Metrics implements etcd.Dialer. Each reading counts a hundred more fsyncs.
func (p *Program) Metrics(ctx context.Context, e etcd.Endpoint) (told etcd.Metrics, err error) {
	ctx, cancel := context.WithTimeout(ctx, hosts.ProbeTimeout)
	defer cancel()
	err = e.Via.(*sim.Conn).Look(ctx, func() error {
		server, err := p.listener(e, true)
		if err != nil {
			return err
		}
		server.fsyncs.All += 100
		if server.host.slowDisk {
			server.fsyncs.Slow += 100
		}
		c := server.disk.cluster
		told = etcd.Metrics{
			AppliedIndex: server.disk.db.Index, HasLeader: c.hasQuorum() && server.host.connected(),
			ActivePeers: map[uint64]bool{}, Fsyncs: server.fsyncs,
		}
		if !time.Now().Before(server.disk.arrivesAt) {
			told.DBSize = p.sizeOf(server.disk)
			told.DBSizeInUse = told.DBSize - server.disk.unused
		}
		for _, m := range c.members {
			told.ActivePeers[m.id] = c.active(m)
		}
		return nil
	})
	return told, err
}

// Watch implements etcd.Dialer. It learns of an exit only when it next asks.
func (p *Program) Watch(ctx context.Context, e etcd.Endpoint, period time.Duration) error {
	timer := time.NewTimer(period)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			timer.Reset(period)
		}
		conn := e.Via.(*sim.Conn)
		err := conn.Glance(func() error {
			h := p.hostOn(conn.Machine())
			switch {
			case h == nil || h.etcd == nil:
				return errRefused
			case !h.etcd.answers() || !h.etcd.inQuorum():
				return context.DeadlineExceeded
			}
			return nil
		})
		if errors.Is(err, context.DeadlineExceeded) {
			pause(ctx, etcd.WatchTimeout)
		}
		if err != nil {
			return fmt.Errorf("etcd is not healthy: %w", err)
		}
	}
}

// RequiresCertificate implements etcd.Dialer.
func (p *Program) RequiresCertificate(ctx context.Context, e etcd.Endpoint) (required bool, err error) {
	err = e.Via.(*sim.Conn).Look(ctx, func() error {
		server, err := p.listener(e, true)
		required = err == nil && server.clientCertificates
		return err
	})
	return required, err
}

// Dial implements etcd.Dialer. Without a password it does not connect yet, as etcd's client does not.
func (p *Program) Dial(ctx context.Context, e etcd.Endpoint, password string) (etcd.Client, error) {
	c := &client{program: p, endpoint: e, password: password}
	if password == "" {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	if err := c.read(ctx, func(*process) {}); err != nil {
		return nil, err
	}
	return c, nil
}

func (p *process) inQuorum() bool {
	c := p.disk.cluster
	own := c.member(p.disk.memberID)
	return own != nil && c.active(own) && c.hasQuorum()
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
