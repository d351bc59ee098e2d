package pool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

func TestChoose(t *testing.T) {
	var candidates []*resource.Resource
	add := func(name string, change func(*resource.Resource, *machine.Spec)) {
		spec := &machine.Spec{VMOfferID: "small", VolumeOfferID: "ssd", VolumeSizeGiB: 10}
		r := &resource.Resource{
			Kind:     machine.Kind,
			Metadata: resource.Metadata{Name: name, Labels: map[string]string{"rack": "a"}},
			Spec:     spec,
		}
		r.Status.State = resource.Reconciled
		r.Status.Observed = &machine.Status{}
		change(r, spec)
		candidates = append(candidates, r)
	}
	add("failing", func(r *resource.Resource, _ *machine.Spec) {
		r.Status.State = resource.UnableToReconcile
		r.Status.Message = "no tar"
	})
	add("public", func(_ *resource.Resource, m *machine.Spec) { m.PublicIPv4 = "203.0.113.10" })
	add("larger", func(_ *resource.Resource, m *machine.Spec) { m.VolumeSizeGiB = 20 })
	add("a", func(r *resource.Resource, _ *machine.Spec) { machine.StatusOf(r).ClaimedBy = "x" })
	add("b", func(r *resource.Resource, _ *machine.Spec) { r.Metadata.DeleteTime = time.Now() })
	add("c", func(r *resource.Resource, _ *machine.Spec) { r.Metadata.Labels = nil })
	add("d", func(_ *resource.Resource, m *machine.Spec) { m.VMOfferID = "" })
	add("e", func(_ *resource.Resource, m *machine.Spec) { m.VolumeOfferID = "hdd" })
	add("f", func(_ *resource.Resource, m *machine.Spec) { m.VolumeSizeGiB = 9 })
	add("new", func(r *resource.Resource, _ *machine.Spec) { r.Status.State = resource.Scheduled })
	add("booting", func(r *resource.Resource, _ *machine.Spec) {
		r.Status.State = resource.Reconciling
		r.Status.Message = "no answer"
	})

	found := choose(candidates, hosting.Claimant{Resource: &resource.Resource{Kind: etcd.Kind}}, hosting.VMRequest{
		VMOfferID:     "small",
		VolumeOfferID: "ssd",
		VolumeSizeGiB: 10,
		Selector:      map[string]string{"rack": "a"},
	})
	assert.Equal(
		t,
		choice{
			free:      []*resource.Resource{candidates[2], candidates[1]},
			pending:   2,
			unchecked: candidates[9:10],
			rejections: []string{
				"no tar", "new is being checked", "no answer",
				"a is claimed", "b is being deleted", "c lacks the label rack=a",
				"d has another vmOfferId", "e has another volumeOfferId", "f has a smaller volumeSizeGiB",
			},
		},
		found,
	)
}
