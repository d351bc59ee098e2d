package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/crypto/ssh"
)

// Dial opens a TCP connection from the host to address. Where sshd forbids
// forwarding it goes through a relay in the pushed runtime, so there it works
// only after a Converge. The context bounds only the connecting.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	if !h.noForwarding.Load() {
		forwarded, err := h.client.DialContext(ctx, "tcp", address)
		if err == nil {
			return withDeadlines(forwarded), nil
		}
		refused, ok := errors.AsType[*ssh.OpenChannelError](err)
		if !ok {
			return nil, linkError(err)
		}
		if refused.Reason == ssh.ConnectionFailed && refused.Message != "open failed" {
			return nil, fmt.Errorf("connect to %s: %s", address, refused.Message)
		}
		h.noForwarding.Store(true)
	}
	return h.relay(ctx, address)
}

// Relays says that Dial has found forwarding forbidden, so that each of its connections takes a process and a session.
func (h *Host) Relays() bool { return h.noForwarding.Load() }

// withDeadlines puts a pipe in front of an SSH channel, which has no deadlines.
func withDeadlines(channel net.Conn) net.Conn {
	near, far := net.Pipe()
	go join(channel, far)
	go join(far, channel)
	return near
}

// join begins with a small buffer, since a daemon may hold thousands of tunnels that carry a line now and then.
func join(to, from net.Conn) {
	defer to.Close()
	const smallCopy = 16 << 10
	copied, err := io.CopyBuffer(to, io.LimitReader(from, smallCopy), make([]byte, 1<<10))
	if err == nil && copied == smallCopy {
		_, _ = io.Copy(to, from)
	}
}

func (h *Host) relay(ctx context.Context, address string) (net.Conn, error) {
	ip, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	command := fmt.Sprintf("exec %s/bin/python3 -S %s/relay.py %s %s", runtimeDir, contentDir, quote(ip), quote(port))
	near, far := net.Pipe()
	relayCtx, stopRelay := context.WithCancel(context.WithoutCancel(ctx))
	opened := make(chan error, 2)
	go func() {
		defer stopRelay()
		defer far.Close()
		err := h.stream(relayCtx, command, far, func(output *bufio.Reader) error {
			if _, err := output.ReadByte(); err == nil {
				opened <- nil
			}
			_, err := io.Copy(far, output)
			return err
		})
		if err == nil {
			err = io.EOF
		}
		opened <- fmt.Errorf("connect to %s through the relay: %w", address, err)
	}()
	select {
	case err = <-opened:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		stopRelay()
		_ = near.Close()
		return nil, err
	}
	return near, nil
}
