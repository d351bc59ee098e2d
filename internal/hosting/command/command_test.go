package command

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/store"
)

func running(script string) Command {
	return Command{Run: Shell(script), Store: &store.Store{Installation: store.Installation{ID: "site", Epoch: 7}}}
}

func TestRequestOnTheWire(t *testing.T) {
	path := filepath.Join(t.TempDir(), "request")
	script := "cat >" + path + `; echo '{"state": "gone", "later": 1}'`
	gone, err := running(script).IsGone(t.Context(), store.Claim{ID: "claim"})
	require.NoError(t, err)
	assert.True(t, gone)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var request map[string]any
	require.NoError(t, json.Unmarshal(text, &request))
	_, err = time.Parse(time.RFC3339, request["deadline"].(string))
	assert.NoError(t, err)
	delete(request, "deadline")
	assert.Equal(
		t,
		map[string]any{
			"protocolVersion": 1.0,
			"action":          "lookup",
			"claimId":         "claim",
			"installationId":  "site",
			"epoch":           7.0,
		},
		request,
	)
}

func TestCommandFailures(t *testing.T) {
	for _, c := range []struct {
		script, message string
		needsOperator   bool
	}{
		{`echo '{"error": {"message": "busy", "retry": true}}'`, "says: busy", false},
		{`echo '{"error": {"message": "no quota"}}'; exit 1`, "says: no quota", true},
		{"echo noise >&2; echo broken >&2; exit 3", "exit status 3: broken", false},
		{"echo created", "is not the JSON of protocol version 1", true},
		{"/no/such/program", "cannot be run", true},
		{"", "start the daemon with --hosting-command", true},
		{`echo '{"state": "dead"}'`, `answered the state "dead"`, false},
	} {
		gone, err := running(c.script).IsGone(t.Context(), store.Claim{})
		assert.False(t, gone)
		assert.ErrorContains(t, err, c.message)
		assert.Equal(t, c.needsOperator, reconcile.IsPermanent(err), c.script)
	}
}

func TestCommandIsEndedAtItsDeadline(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := running("sleep 600; echo {}").Call(ctx, protocol.Request{Action: protocol.Create})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
