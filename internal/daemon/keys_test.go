package daemon_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// slowKey claims 2048 rounds in place of its 16, so it is quick to make and takes many seconds to fail to open.
func slowKey(t *testing.T) []byte {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("right"))
	require.NoError(t, err)
	// After the function's name come the length of its options, the salt's length, the salt and the rounds.
	rounds := block.Bytes[bytes.Index(block.Bytes, []byte("bcrypt"))+len("bcrypt")+4+4+16:][:4]
	require.Equal(t, []byte{0, 0, 0, 16}, rounds)
	copy(rounds, []byte{0, 0, 8, 0})
	return pem.EncodeToMemory(block)
}

func testSlowKeys(t *testing.T, p program) {
	d := p.start(t, stateDir(t))
	key := slowKey(t)
	var keys strings.Builder
	for i := range 100 {
		const item = "- {kind: SshPrivateKey, metadata: {name: k%d}, spec: {privateKey: %q, passphrase: wrong-%[1]d}}\n"
		fmt.Fprintf(&keys, item, i, key)
	}
	idle := d.processorTicks()
	result := make(chan error, 1)
	go func() {
		_, err := d.try(keys.String(), "apply", "-f", "-")
		result <- err
	}()
	// Nothing but a key keeps this daemon so busy.
	d.await(func(c *assert.CollectT) { assert.Greater(c, d.processorTicks(), idle+30) })

	assert.Contains(t, d.run("{kind: Folder, metadata: {name: meanwhile}}", "apply", "-f", "-"), "created")
	require.NoError(t, d.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, d.cmd.Wait())
	err := <-result
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "passphrase", "the write or the exit has waited for the first key")
}

// processorTicks returns the daemon's time in user mode, in hundredths of a second.
func (d *process) processorTicks() int {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", d.cmd.Process.Pid))
	require.NoError(d, err)
	ticks, err := strconv.Atoi(strings.Fields(string(stat))[13])
	require.NoError(d, err)
	return ticks
}
