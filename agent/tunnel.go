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

// withDeadlines puts a pipe in front of an SSH channel, which has no deadlines.
func withDeadlines(channel net.Conn) net.Conn {
	near, far := net.Pipe()
	join := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go join(channel, far)
	go join(far, channel)
	return near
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
