package agent

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestArgumentsStayTextAndACutScriptDoesNotRun(t *testing.T) {
	const hostile = "it's $(id) `id` \\ \"\n}; exit 9 #"
	whole, err := io.ReadAll(newScript().call("printf %s", hostile).call("printf %s", "!").reader())
	require.NoError(t, err)
	run := func(text []byte) string {
		shell := exec.CommandContext(t.Context(), "sh", "-s")
		shell.Stdin = bytes.NewReader(text)
		out, _ := shell.Output()
		return string(out)
	}
	assert.Equal(t, hostile+"!", run(whole))
	for end := bytes.LastIndexByte(whole, '}'); end > len(whole)-100; end -= 3 {
		assert.Empty(t, run(whole[:end]))
	}
}

func TestScriptsAndGoAgreeOnPaths(t *testing.T) {
	shell := exec.CommandContext(t.Context(), "sh", "-s")
	shell.Stdin = (newScript("play") + `echo "$home" "$current" "$state/owner" "$scratch" "$run"`).reader()
	out, err := shell.Output()
	require.NoError(t, err)
	assert.Equal(t, []string{homeDir, currentDir, ownerFile, scratchDir, runDir}, strings.Fields(string(out)))
}

func TestEveryScriptParsesAsItIsSent(t *testing.T) {
	files, err := scripts.ReadDir("scripts")
	require.NoError(t, err)
	for _, file := range files {
		shell := exec.CommandContext(t.Context(), "sh", "-n")
		shell.Stdin = newScript(strings.TrimSuffix(file.Name(), ".sh")).reader()
		out, err := shell.CombinedOutput()
		assert.NoError(t, err, "%s: %s", file.Name(), out)
	}
}

func TestReceiptOfAnotherFormatCountsAsNone(t *testing.T) {
	found, err := parseInspection("was format 2\nwas inputs abc\nend\n", Owner{})
	require.NoError(t, err)
	assert.Empty(t, found.Inputs)
}

func newSigners(t *testing.T) (ed, rsaSigner ssh.Signer) {
	_, edKey, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	ed, err = ssh.NewSignerFromKey(edKey)
	require.NoError(t, err)
	rsaSigner, err = ssh.NewSignerFromKey(rsaKey)
	require.NoError(t, err)
	return ed, rsaSigner
}

// listen returns a loopback address whose connections are given to serve.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

func TestAnyOneOfAHostsKeysIsEnough(t *testing.T) {
	ed, rsaSigner := newSigners(t)
	stranger, _ := newSigners(t)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(ed)
	config.AddHostKey(rsaSigner)
	address := listen(t, func(conn net.Conn) { _, _, _, _ = ssh.NewServerConn(conn, config) })
	connect := func(key ssh.PublicKey, pin func(ssh.PublicKey) error) error {
		host, err := Connect(t.Context(), Endpoint{Address: address, Signer: ed, HostKey: key, Pin: pin})
		if err != nil {
			return err
		}
		return host.Close()
	}
	assert.NoError(t, connect(ed.PublicKey(), nil))
	assert.NoError(t, connect(rsaSigner.PublicKey(), nil))
	assert.ErrorIs(t, connect(stranger.PublicKey(), nil), ErrNeedsOperator)
	assert.ErrorIs(t, connect(nil, func(ssh.PublicKey) error { return assert.AnError }), assert.AnError)
	assert.ErrorContains(t, connect(nil, nil), "a HostKey or a Pin")
}

func TestHandshakeThatHangsIsGivenUp(t *testing.T) {
	signer, _ := newSigners(t)
	ctx, giveUp := context.WithCancel(t.Context())
	address := listen(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		giveUp()
	})
	_, err := Connect(ctx, Endpoint{Address: address, Signer: signer, HostKey: signer.PublicKey()})
	assert.ErrorContains(t, err, "did not finish the SSH handshake")
	assert.NotErrorIs(t, err, ErrNeedsOperator)
}
