package agent

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// remedyOf finds the remedy as a caller would, and checks that the message ends with it.
func remedyOf(t *testing.T, err error) string {
	t.Helper()
	require.Error(t, err)
	var advised interface{ Remedy() string }
	if !errors.As(err, &advised) {
		return ""
	}
	assert.True(t, strings.HasSuffix(err.Error(), "; "+advised.Remedy()), "%q does not end with its remedy", err)
	return advised.Remedy()
}

func TestLoginErrorsHaveARemedy(t *testing.T) {
	hostKey, otherKey := newSigners(t)
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
			return nil, errors.New("unknown key")
		},
	}
	config.AddHostKey(hostKey)
	address := listen(t, func(conn net.Conn) { _, _, _, _ = ssh.NewServerConn(conn, config) })
	endpoint := Endpoint{Address: address, User: "ops", Signer: otherKey, HostKey: hostKey.PublicKey()}

	_, err := Connect(t.Context(), endpoint)
	assert.ErrorIs(t, err, ErrNeedsOperator)
	assert.Equal(t, "add its public key to that user's authorized_keys", remedyOf(t, err))

	endpoint.HostKey = otherKey.PublicKey()
	_, err = Connect(t.Context(), endpoint)
	assert.ErrorIs(t, err, ErrNeedsOperator)
	assert.Regexp(t, "^the host key has changed: ", err.Error())
	assert.Equal(t, "if the host was rebuilt, set its hostKey to the new key", remedyOf(t, err))

	_, err = Connect(t.Context(), endpoint, endpoint)
	assert.Regexp(t, "^jump host ", err.Error())
	assert.NotEmpty(t, remedyOf(t, err))
}

// expiring is a context whose deadline passes when the test cancels it.
type expiring struct{ context.Context }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

// Value hides the inner context, from which a derived context would otherwise take its error.
func (expiring) Value(any) any { return nil }

func TestSilentSSHDHasARemedyAndIsRetried(t *testing.T) {
	signer, _ := newSigners(t)
	ctx, expire := context.WithCancel(t.Context())
	address := listen(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		expire()
	})
	_, err := Connect(expiring{ctx}, Endpoint{Address: address, Signer: signer, HostKey: signer.PublicKey()})
	assert.ErrorIs(t, err, ErrNoHandshake)
	assert.NotErrorIs(t, err, ErrNeedsOperator)
	assert.Equal(t, "check that sshd has that port, and look at the host's console", remedyOf(t, err))
}

func TestRefusalsOfAHost(t *testing.T) {
	owner := Owner{Installation: "site", Resource: "kv", Generation: 2, Epoch: 2}
	refuse := func(t *testing.T, reason string) error {
		return retryWhileLocked(t.Context(), owner, nil, func() error {
			return &exitError{status: 75, stderr: refusalPrefix + reason}
		})
	}

	err := refuse(t, "owner 1 site vpn 1 1")
	assert.ErrorIs(t, err, ErrOtherOwner)
	assert.ErrorIs(t, err, ErrNeedsOperator)
	assert.ErrorContains(t, err, "the host has another owner, resource vpn of installation site; release")
	assert.Equal(t, "release it there, or if that is gone, delete "+ownerFile+" on the host", remedyOf(t, err))

	err = refuse(t, "owner 1 site kv 3 2")
	assert.ErrorIs(t, err, ErrHostAhead)
	assert.Empty(t, remedyOf(t, err))

	synctest.Test(t, func(t *testing.T) {
		err := refuse(t, "busy")
		assert.ErrorIs(t, err, ErrNeedsOperator)
		assert.Equal(t, "look for processes that have a FIFO in /run/airlift-agent/lock open", remedyOf(t, err))
	})
}
