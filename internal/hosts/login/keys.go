package login

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	sshagent "golang.org/x/crypto/ssh/agent"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/machine"
)

// agentTimeout bounds all use of ssh-agent for one connection.
const agentTimeout = 2 * time.Minute

// signer returns one that works until ctx ends.
func (r *router) signer(ctx context.Context, key machine.KeySpec) (ssh.Signer, error) {
	if key.AgentKey == "" {
		return r.signers.open(ctx, key)
	}
	wanted, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	if r.AgentSocket == "" {
		return nil, condition.New(condition.Unreachable, "its key is in an ssh-agent").
			WithRemedy("start the daemon with --ssh-agent").NeedsOperator()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", r.AgentSocket)
	if err != nil {
		return nil, condition.New(condition.Unreachable, "cannot reach the ssh-agent (%w)", err).
			WithRemedy("start it").NeedsOperator()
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
	missing := condition.New(condition.Unreachable, "the ssh-agent does not hold the key %s",
		ssh.FingerprintSHA256(wanted))
	return nil, missing.WithRemedy("give it that key with ssh-add").NeedsOperator()
}
