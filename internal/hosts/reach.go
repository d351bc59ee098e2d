package hosts

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/resource"
)

// These are as in scripts/try_port.sh. A datagram may be lost, so it is sent again.
const (
	tryTimeout = 1500 * time.Millisecond
	tries      = 2
)

// Port is one that clients must be able to reach.
type Port struct {
	Protocol string
	Address  netip.AddrPort
	// Greeting is a datagram that a UDP service answers.
	Greeting []byte
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Address.Port(), p.Protocol) }

// Reach is what another host finds of a port.
type Reach int

// The values of Reach.
const (
	NotTried Reach = iota
	Open
	Closed
)

// TryFrom tries another host's port from this one.
func TryFrom(ctx context.Context, host Host, port Port) Reach {
	var greeting strings.Builder
	for _, b := range port.Greeting {
		fmt.Fprintf(&greeting, `\%03o`, b)
	}
	output, err := host.Query(ctx, scripts().Script("try_port", Vars{
		"protocol": port.Protocol,
		"address":  port.Address.Addr().String(),
		"port":     strconv.Itoa(int(port.Address.Port())),
		"greeting": greeting.String(),
	}))
	if err != nil {
		return NotTried
	}
	return map[string]Reach{"open\n": Open, "closed\n": Closed}[output]
}

// TryDirectly needs SSH to go to the same address, since VPCs may overlap and that proves which one the route leads to.
func (h sshHost) TryDirectly(ctx context.Context, port Port, vpc []netip.Prefix) Reach {
	sshd, err := netip.ParseAddrPort(h.direct)
	if err != nil || sshd.Addr() != port.Address.Addr() {
		return NotTried
	}
	// This sends nothing, and finds the address that the route would use.
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(port.Address))
	if err != nil {
		return NotTried
	}
	source := route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	_ = route.Close()
	inVpc := slices.ContainsFunc(vpc, func(within netip.Prefix) bool { return within.Contains(source) })
	if !inVpc || source == sshd.Addr() {
		return NotTried
	}
	for range tries {
		if answers(ctx, port) {
			return Open
		}
	}
	return Closed
}

func answers(ctx context.Context, port Port) bool {
	conn, err := (&net.Dialer{Timeout: tryTimeout}).DialContext(ctx, port.Protocol, port.Address.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	if port.Protocol == "tcp" {
		return true
	}
	_ = conn.SetDeadline(time.Now().Add(tryTimeout))
	if _, err := conn.Write(port.Greeting); err != nil {
		return false
	}
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

type remembered struct {
	verdict error
	until   time.Time
}

// RememberReach returns the last verdict about a Machine's port, and calls check once that is too old. check says
// for how long its own holds. A new connection, as after a boot, has none.
func (c *Connections) RememberReach(machineID, key string, check func() (time.Duration, error)) error {
	c.mu.Lock()
	conn := c.byID[resource.Key(machineID)]
	var last remembered
	if conn != nil {
		last = conn.reached[key]
	}
	c.mu.Unlock()
	if time.Now().Before(last.until) {
		return last.verdict
	}
	holds, verdict := check()
	if conn == nil {
		return verdict
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(conn.reached, func(_ string, old remembered) bool { return now.After(old.until) })
	conn.reached[key] = remembered{verdict, now.Add(holds)}
	return verdict
}
