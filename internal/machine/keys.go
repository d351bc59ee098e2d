package machine

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	sshagent "golang.org/x/crypto/ssh/agent"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
)

// agentTimeout bounds all use of ssh-agent for one connection.
const agentTimeout = 2 * time.Minute

// signer returns one that works until ctx ends.
func (c *Connections) signer(ctx context.Context, key resource.SSHPrivateKey) (ssh.Signer, error) {
	if key.AgentKey == "" {
		return c.signers.open(ctx, key)
	}
	wanted, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	if c.AgentSocket == "" {
		return nil, reconcile.NeedsOperator("its key is in an ssh-agent; start the daemon with --ssh-agent")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.AgentSocket)
	if err != nil {
		return nil, reconcile.NeedsOperator("cannot reach the ssh-agent (%w); start it", err)
	}
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	context.AfterFunc(ctx, func() {
		cancel()
		_ = conn.Close()
	})
	held, err := sshagent.NewClient(conn).Signers()
	if err != nil {
		return nil, fmt.Errorf("list the ssh-agent's keys: %w", err)
	}
	for _, signer := range held {
		if bytes.Equal(signer.PublicKey().Marshal(), wanted.Marshal()) {
			return signer, nil
		}
	}
	return nil, reconcile.NeedsOperator("the ssh-agent does not hold the key %s; give it that key with ssh-add", ssh.FingerprintSHA256(wanted))
}
