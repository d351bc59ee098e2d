package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/resource"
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
	service, public := cmp.Or(r.Status.ServiceStatus, &resource.ServiceStatus{}), cmp.Or(r.Status.AddressStatus, &resource.AddressStatus{}).PublicIPv4
	unresolved := cell{"UNRESOLVED", strings.Join(cmp.Or(r.Status.AccessStatus, &resource.AccessStatus{}).UnresolvedDomains, ","), false}
	switch spec := r.Spec.(type) {
	case *resource.Vpc:
		return []cell{{"RANGE", spec.IPv4CIDR, false}}
	case *resource.VpcSubnet:
		return []cell{{"RANGE", spec.IPv4CIDR, false}, {"VPC", spec.VpcID, true}}
	case *resource.SSHPrivateKey:
		return []cell{{"FINGERPRINT", fingerprint(cmp.Or(r.Status.KeyStatus, &resource.KeyStatus{}).PublicKey), false}}
	case *resource.Machine:
		status, route := cmp.Or(r.Status.MachineStatus, &resource.MachineStatus{}), spec.Route()
		own := route[len(route)-1]
		return []cell{
			{"ADDRESS", spec.PrivateIPv4, false}, {"CLAIMED FOR", status.ClaimedFor, false}, {"FIT FOR", fitFor(r), false},
			{"SSH", own.User + "@" + own.Address, true}, {"OS", status.OS, true}, {"ARCHITECTURE", status.Architecture, true},
			{"HOST KEY", fingerprint(status.HostKey), true},
		}
	case *resource.Etcd:
		status := cmp.Or(r.Status.EtcdStatus, &resource.EtcdStatus{})
		healthy := slices.DeleteFunc(slices.Clone(status.Instances), func(i resource.EtcdInstanceStatus) bool { return i.Health != resource.Healthy })
		return []cell{
			{"HEALTHY", fmt.Sprintf("%d/%d", len(healthy), max(len(spec.Instances), len(status.Instances))), false}, {"VERSION", spec.EtcdVersion, false},
			{"ADDONS", strings.Join(service.Addons, ","), false}, {"ENDPOINTS", endpoints(r.Status, false), true},
		}
	case *resource.UserToken:
		return []cell{{"USER", spec.UserID, false}, {"EXPIRES", *cmp.Or(spec.ExpiresAt, new("")), false}}
	case *resource.Transaction:
		return []cell{{"RESOURCES", fmt.Sprint(len(spec.Children)), false}}
	case *resource.FloatingIP:
		return []cell{{"ADDRESS", public, false}}
	case *resource.OpenVpn:
		status := cmp.Or(r.Status.VpnStatus, &resource.VpnStatus{})
		return []cell{
			{"ADDRESS", public, false}, {"PORT", fmt.Sprint(spec.Port, "/", spec.Protocol), false}, {"CONNECTED", fmt.Sprint(status.ConnectedUsers), false},
			{"ADDONS", strings.Join(service.Addons, ","), false}, {"MACHINE", status.Machine, true}, {"TUNNEL", spec.TunnelCIDR, true}, unresolved,
		}
	case *resource.OpenVpnUser:
		status := cmp.Or(r.Status.VpnUserStatus, &resource.VpnUserStatus{})
		return []cell{{"ACCESS", status.Access, false}, {"ADDRESS", status.TunnelIPv4, false}, {"EXPIRES", *cmp.Or(spec.ExpiresAt, new("")), false}, unresolved}
	case *resource.OpenVpnUserSettings:
		return []cell{
			{"ALLOWED", strings.Join(slices.Concat(spec.AllowedIPv4CIDRs, spec.AllowedIPv6CIDRs, spec.AllowedDomains), ","), false},
			{"DENIED", strings.Join(slices.Concat(spec.DeniedIPv4CIDRs, spec.DeniedIPv6CIDRs, spec.DeniedDomains), ","), false},
		}
	}
	return nil
}

// fitFor is empty for a Machine that is in use, or whose host has not been examined.
func fitFor(r *resource.Resource) string {
	status := r.Status.MachineStatus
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
	switch status := r.Status; {
	case status.ServiceStatus != nil:
		return status.Warnings
	case status.MachineStatus != nil:
		return slices.Concat(unfitness(status.MachineStatus), status.HostWarnings)
	}
	return nil
}

func unfitness(status *resource.MachineStatus) []string {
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
func endpoints(status resource.Status, public bool) string {
	if status.EtcdStatus == nil {
		return ""
	}
	instances := slices.DeleteFunc(slices.Clone(status.Instances), func(i resource.EtcdInstanceStatus) bool { return i.Transition != "" })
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
	key, err := resource.ParseHostKey(publicKey)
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
