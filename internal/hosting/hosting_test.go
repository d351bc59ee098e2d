package hosting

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
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func TestChoose(t *testing.T) {
	var candidates []*resource.Resource
	add := func(name string, change func(*resource.Resource, *resource.Machine)) {
		spec := &resource.Machine{VMOfferID: "small", VolumeOfferID: "ssd", VolumeSizeGiB: 10}
		r := &resource.Resource{Kind: resource.KindMachine, Metadata: resource.Metadata{Name: name, Labels: map[string]string{"rack": "a"}}, Spec: spec}
		r.Status.State, r.Status.MachineStatus = resource.Reconciled, &resource.MachineStatus{}
		change(r, spec)
		candidates = append(candidates, r)
	}
	add("failing", func(r *resource.Resource, _ *resource.Machine) {
		r.Status.State, r.Status.Message = resource.UnableToReconcile, "no tar"
	})
	add("public", func(_ *resource.Resource, m *resource.Machine) { m.PublicIPv4 = "203.0.113.10" })
	add("larger", func(_ *resource.Resource, m *resource.Machine) { m.VolumeSizeGiB = 20 })
	add("a", func(r *resource.Resource, _ *resource.Machine) { r.Status.ClaimedBy = "x" })
	add("b", func(r *resource.Resource, _ *resource.Machine) { r.Metadata.DeleteTime = time.Now() })
	add("c", func(r *resource.Resource, _ *resource.Machine) { r.Metadata.Labels = nil })
	add("d", func(_ *resource.Resource, m *resource.Machine) { m.VMOfferID = "" })
	add("e", func(_ *resource.Resource, m *resource.Machine) { m.VolumeOfferID = "hdd" })
	add("f", func(_ *resource.Resource, m *resource.Machine) { m.VolumeSizeGiB = 9 })
	add("new", func(r *resource.Resource, _ *resource.Machine) { r.Status.State = resource.Scheduled })
	add("booting", func(r *resource.Resource, _ *resource.Machine) {
		r.Status.State, r.Status.Message = resource.Reconciling, "no answer"
	})

	found := choose(candidates, resource.KindEtcd, VMRequest{VMOfferID: "small", VolumeOfferID: "ssd", VolumeSizeGiB: 10, Selector: map[string]string{"rack": "a"}})
	assert.Equal(t, choice{free: []*resource.Resource{candidates[2], candidates[1]}, pending: 2, unchecked: candidates[9:10], passedOver: []string{
		"no tar", "new is being checked", "no answer",
		"a is claimed", "b is being deleted", "c lacks the label rack=a",
		"d has another vmOfferId", "e has another volumeOfferId", "f has a smaller volumeSizeGiB",
	}}, found)
}

func running(script string) command {
	return command{Config{Command: script, Store: &store.Store{Installation: store.Installation{ID: "site", Epoch: 7}}}}
}

func TestRequestOnTheWire(t *testing.T) {
	path := filepath.Join(t.TempDir(), "request")
	gone, err := running("cat >"+path+`; echo '{"state": "gone", "later": 1}'`).isGone(t.Context(), store.Claim{ID: "claim"})
	require.NoError(t, err)
	assert.True(t, gone)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var request map[string]any
	require.NoError(t, json.Unmarshal(text, &request))
	_, err = time.Parse(time.RFC3339, request["deadline"].(string))
	assert.NoError(t, err)
	delete(request, "deadline")
	assert.Equal(t, map[string]any{"protocolVersion": 1.0, "action": "lookup", "claimId": "claim", "installationId": "site", "epoch": 7.0}, request)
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
		gone, err := running(c.script).isGone(t.Context(), store.Claim{})
		assert.False(t, gone)
		assert.ErrorContains(t, err, c.message)
		assert.Equal(t, c.needsOperator, reconcile.IsPermanent(err), c.script)
	}
}

func TestCommandIsEndedAtItsDeadline(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := running("sleep 600; echo {}").call(ctx, protocol.Request{Action: protocol.Create})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
