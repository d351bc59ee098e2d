package lab

import (
	"context"
	"net"
	"os/exec"
	"runtime"

	"github.com/vishvananda/netns"
)

// Command returns a command that runs in the hub: it sees this machine's files
// and the lab's network alone.
func (l *Lab) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	// Unlike `ip netns exec`, nsenter keeps the mount namespace, in which hosts can be made.
	return exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + namespacePath(l.hub()), "--", program}, args...)...)
}

// Dial connects from the hub. The address must be an IP address and a port.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return l.dial(ctx, &net.Dialer{}, network, address)
}

// DialFromOutside is Dial with OutsideAddress as the source.
func (l *Lab) DialFromOutside(ctx context.Context, network, address string) (net.Conn, error) {
	return l.dial(ctx, &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(OutsideAddress)}}, network, address)
}

func (l *Lab) dial(ctx context.Context, dialer *net.Dialer, network, address string) (conn net.Conn, err error) {
	hub, err := netns.GetFromPath(namespacePath(l.hub()))
	if err != nil {
		return nil, err
	}
	defer hub.Close()
	runtime.LockOSThread()
	home, err := netns.Get()
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	defer home.Close()
	defer func() {
		// A thread that cannot go back stays locked, so that no other goroutine runs on it.
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
	}()
	if err := netns.Set(hub); err != nil {
		return nil, err
	}
	return dialer.DialContext(ctx, network, address)
}
