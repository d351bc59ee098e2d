package lab

import (
	"context"
	"net"
	"os/exec"
	"runtime"

	"github.com/vishvananda/netns"
)

// Place is a point in the lab's network at which clients run.
type Place struct{ namespace string }

// Namespace is the place's name for ip(8).
func (p Place) Namespace() string { return p.namespace }

// Router is the gateway of a VPC, and so a place inside it. That of the VPC with no name is the hub.
func (l *Lab) Router(vpc string) Place {
	if vpc == "" {
		return Place{l.hub()}
	}
	return Place{l.hub() + "_vpc-" + vpc}
}

// Outside has OutsideAddress, which is in no VPC. It reaches the public addresses
// and, as the worst case, is also routed to the private ones of the hub's VPC.
func (l *Lab) Outside() Place { return Place{l.hub() + "_outside"} }

// Command is Place.Command in the hub.
func (l *Lab) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return l.Router("").Command(ctx, program, args...)
}

// Dial is Place.Dial from the hub.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return l.Router("").Dial(ctx, network, address)
}

// Command returns a command that sees this machine's files and the lab's network alone.
func (p Place) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	// Unlike `ip netns exec`, nsenter keeps the mount namespace, in which hosts can be made.
	return exec.CommandContext(ctx, "nsenter",
		append([]string{"--net=" + namespacePath(p.namespace), "--", program}, args...)...)
}

// Dial connects to an IP address and a port.
func (p Place) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = p.Enter(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Enter calls open at the place. A socket that it makes stays there.
func (p Place) Enter(open func() error) error {
	there, err := netns.GetFromPath(namespacePath(p.namespace))
	if err != nil {
		return err
	}
	defer there.Close()
	runtime.LockOSThread()
	home, err := netns.Get()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	defer func() {
		// A thread that cannot go back stays locked, so that no other goroutine runs on it.
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
	}()
	if err := netns.Set(there); err != nil {
		return err
	}
	return open()
}
