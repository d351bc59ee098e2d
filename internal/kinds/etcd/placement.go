package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// soonestReplacement is longer than it takes to find that a connection is dead.
const soonestReplacement = 30 * time.Second

func vmRequests(_ *store.Tx, r *resource.Resource) ([]hosting.VMRequest, error) {
	spec := r.Spec.(*Spec)
	var requests []hosting.VMRequest
	for _, instance := range spec.Instances {
		requests = append(requests, vmRequest(spec, instance))
	}
	return requests, nil
}

func vmRequest(spec *Spec, instance Instance) hosting.VMRequest {
	selector := spec.MachineSelector
	if len(instance.MachineSelector) > 0 {
		selector = maps.Clone(instance.MachineSelector)
		maps.Copy(selector, spec.MachineSelector)
	}
	return hosting.VMRequest{
		Instance:      instance.ID,
		SubnetID:      instance.VpcSubnetID,
		Selector:      selector,
		SpreadBy:      textOf(spec.SpreadBy),
		Public:        spec.CreatePublicIPv4,
		VMOfferID:     spec.VMOfferID,
		VolumeOfferID: spec.VolumeOfferID,
		VolumeSizeGiB: spec.VolumeSizeGiB,
	}
}

func textOf(field *string) string {
	if field == nil {
		return ""
	}
	return *field
}

// autoReplaceAfter is zero if that is off.
func (e *Spec) autoReplaceAfter() time.Duration { return durationOf(textOf(e.AutoReplaceAfter)) }

func (e *Spec) validatePlacement(p *resource.Problems) {
	if key := textOf(e.SpreadBy); key != "" {
		p.CheckLabels("spec.spreadBy", map[string]string{key: ""})
	}
	if text := textOf(e.AutoReplaceAfter); text != "" && e.autoReplaceAfter() < soonestReplacement {
		const problem = "%q is not a time of at least %s, such as 15m; leave it out or empty to replace only on request"
		p.Add("spec.autoReplaceAfter", problem, text, soonestReplacement)
	}
	for i, instance := range e.Instances {
		path := fmt.Sprintf("spec.instances[%d].machineSelector", i)
		p.CheckLabels(path, instance.MachineSelector)
		for _, key := range slices.Sorted(maps.Keys(instance.MachineSelector)) {
			if common, both := e.MachineSelector[key]; both && common != instance.MachineSelector[key] {
				p.Add(path, "asks for another %q than spec.machineSelector, so no Machine can match both", key)
			}
		}
	}
}

// spreadWarning counts the Machines without the label as one place, since nothing says that they are apart.
func (c *cluster) spreadWarning() error {
	key := textOf(c.spec.SpreadBy)
	size := len(c.spec.Instances)
	if key == "" || size == 1 {
		return nil
	}
	byValue := map[string][]string{}
	for _, m := range c.members {
		if m.wanted && !m.vacant() {
			value := m.Machine.Labels[key]
			byValue[value] = append(byValue[value], m.Slot)
		}
	}
	for value, ids := range byValue {
		if size-len(ids) >= plan.Quorum(size) {
			continue
		}
		place := fmt.Sprintf("are all on Machines with %s=%s", key, value)
		if value == "" {
			place = "are on Machines without the label " + key
		}
		const message = "the instances %s %s, and losing those would lose the quorum"
		return condition.New(plan.PoorSpread, message, strings.Join(ids, ", "), place).
			WithRemedy("register a Machine with another %s, and move one there with `airlift etcd replace`", key)
	}
	return nil
}
