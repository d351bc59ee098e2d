package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

// cell is one value of a table, with the heading of its column.
type cell struct {
	heading, value string
	wideOnly       bool
}

func tableOf(resources []*resource.Resource, wide bool) [][]string {
	rows := make([][]string, 1, 1+len(resources))
	for i, r := range resources {
		var row []string
		for _, c := range cellsOf(r) {
			if c.wideOnly && !wide {
				continue
			}
			if i == 0 {
				rows[0] = append(rows[0], c.heading)
			}
			row = append(row, c.value)
		}
		rows = append(rows, row)
	}
	return rows
}

func cellsOf(r *resource.Resource) []cell {
	return slices.Concat(
		[]cell{{"NAME", r.Metadata.Name, false}, {"STATE", stateOf(r), false}},
		kindCells(r),
		[]cell{
			{"AGE", age(r.Status.CreateTime), false},
			{"ID", r.Metadata.ID, true},
			{"LABELS", formatLabels(r.Metadata.Labels), true},
			{"MESSAGE", cmp.Or(r.Status.Message, strings.Join(warningsOf(r), "; ")), false},
		})
}

func kindCells(r *resource.Resource) []cell {
	switch spec := r.Spec.(type) {
	case *network.VpcSpec:
		return []cell{{"RANGE", spec.IPv4CIDR, false}}
	case *network.SubnetSpec:
		return []cell{{"RANGE", spec.IPv4CIDR, false}, {"VPC", spec.VpcID, true}}
	case *machine.KeySpec:
		return []cell{{"FINGERPRINT", fingerprint(resource.StatusOrZero[machine.KeyStatus](r).PublicKey), false}}
	case *machine.Spec:
		status, route := resource.StatusOrZero[machine.Status](r), spec.Route()
		own := route[len(route)-1]
		return []cell{
			{"ADDRESS", spec.PrivateIPv4, false}, {"CLAIMED FOR", status.ClaimedFor, false}, {"FIT FOR", fitFor(r), false},
			{"SSH", own.User + "@" + own.Address, true}, {"OS", status.OS, true}, {"ARCHITECTURE", status.Architecture, true},
			{"HOST KEY", fingerprint(status.HostKey), true},
		}
	case *etcd.Spec:
		status := resource.StatusOrZero[etcd.Status](r)
		healthy := slices.DeleteFunc(slices.Clone(status.Instances), func(i etcd.InstanceStatus) bool { return i.Health != etcd.Healthy })
		return []cell{
			{"HEALTHY", fmt.Sprintf("%d/%d", len(healthy), max(len(spec.Instances), len(status.Instances))), false}, {"VERSION", spec.EtcdVersion, false},
			{"ADDONS", strings.Join(status.Addons, ","), false}, {"ENDPOINTS", endpoints(r, false), true},
		}
	case *iam.TokenSpec:
		return []cell{{"USER", spec.UserID, false}, {"EXPIRES", *cmp.Or(spec.ExpiresAt, new("")), false}}
	case *resource.Group:
		return []cell{{"RESOURCES", fmt.Sprint(len(spec.Children)), false}}
	case *network.FloatingIPSpec:
		return []cell{{"ADDRESS", resource.StatusOrZero[network.FloatingIPStatus](r).PublicIPv4, false}}
	case *openvpn.ServerSpec:
		status := resource.StatusOrZero[openvpn.ServerStatus](r)
		return []cell{
			{"ADDRESS", status.PublicIPv4, false}, {"PORT", fmt.Sprint(spec.Port, "/", spec.Protocol), false}, {"CONNECTED", fmt.Sprint(status.ConnectedUsers), false},
			{"ADDONS", strings.Join(status.Addons, ","), false}, {"MACHINE", status.Machine, true}, {"TUNNEL", spec.TunnelCIDR, true}, {"UNRESOLVED", strings.Join(status.UnresolvedDomains, ","), false},
		}
	case *openvpn.UserSpec:
		status := resource.StatusOrZero[openvpn.UserStatus](r)
		return []cell{{"ACCESS", status.Access, false}, {"ADDRESS", status.TunnelIPv4, false}, {"EXPIRES", *cmp.Or(spec.ExpiresAt, new("")), false}, {"UNRESOLVED", strings.Join(status.UnresolvedDomains, ","), false}}
	case *openvpn.SettingsSpec:
		return []cell{
			{"ALLOWED", strings.Join(slices.Concat(spec.AllowedIPv4CIDRs, spec.AllowedIPv6CIDRs, spec.AllowedDomains), ","), false},
			{"DENIED", strings.Join(slices.Concat(spec.DeniedIPv4CIDRs, spec.DeniedIPv6CIDRs, spec.DeniedDomains), ","), false},
		}
	}
	return nil
}

// fitFor is empty for a Machine that is in use, or whose host has not been examined.
func fitFor(r *resource.Resource) string {
	status := resource.StatusOf[machine.Status](r)
	if status == nil || status.ClaimedBy != "" || len(status.Fitness) == 0 || r.Status.State != resource.Reconciled {
		return ""
	}
	var kinds []string
	for _, verdict := range status.Fitness {
		if verdict.Problem == "" {
			kinds = append(kinds, verdict.Kind)
		}
	}
	return cmp.Or(strings.Join(kinds, ","), "nothing")
}

// warningsOf is what needs attention in a resource whose status has no message.
func warningsOf(r *resource.Resource) []string {
	switch status := r.Status.Observed.(type) {
	case service.Observed:
		return status.Common().Warnings
	case *machine.Status:
		return slices.Concat(unfitness(status), status.HostWarnings)
	}
	return nil
}

func unfitness(status *machine.Status) []string {
	var problems []string
	for _, verdict := range status.Fitness {
		if verdict.Problem != "" && status.ClaimedBy == "" {
			problems = append(problems, fmt.Sprintf("not fit for %s: %s", verdict.Kind, verdict.Problem))
		}
	}
	return problems
}

func stateOf(r *resource.Resource) string {
	state := string(r.Status.State)
	if r.Deleting() {
		state += " (deleting)"
	}
	if r.Status.Paused {
		state += " (paused)"
	}
	return state
}

// endpoints leaves out the instances that are on their way in or out, unless all are.
func endpoints(r *resource.Resource, public bool) string {
	status := resource.StatusOf[etcd.Status](r)
	if status == nil {
		return ""
	}
	instances := slices.DeleteFunc(slices.Clone(status.Instances), func(i etcd.InstanceStatus) bool { return i.Transition != "" })
	if len(instances) == 0 {
		instances = status.Instances
	}
	var urls []string
	for _, instance := range instances {
		address := instance.PrivateIPv4
		if public {
			address = instance.PublicIPv4
		}
		if address != "" {
			urls = append(urls, fmt.Sprintf("https://%s:%d", address, status.Port))
		}
	}
	return strings.Join(urls, ",")
}

func fingerprint(publicKey string) string {
	key, err := machine.ParseHostKey(publicKey)
	if err != nil {
		return ""
	}
	return ssh.FingerprintSHA256(key)
}

func formatLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}
