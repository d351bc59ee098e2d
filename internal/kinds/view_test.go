package kinds_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/view"
)

func TestEachKindShowsAResourceThatHasNoStatusYet(t *testing.T) {
	ownHeadings := map[string]string{
		"UserToken":           "USER,EXPIRES",
		"SshPrivateKey":       "FINGERPRINT",
		"Vpc":                 "RANGE",
		"VpcSubnet":           "RANGE,VPC",
		"Machine":             "ADDRESS,CLAIMED FOR,FIT FOR,SSH,OS,ARCHITECTURE,HOST KEY",
		"Etcd":                "HEALTHY,VERSION,ADDONS,ENDPOINTS",
		"FloatingIp":          "ADDRESS",
		"OpenVpn":             "ADDRESS,PORT,CONNECTED,ADDONS,MACHINE,TUNNEL,UNRESOLVED",
		"OpenVpnUserSettings": "ALLOWED,DENIED",
		"OpenVpnUser":         "ACCESS,ADDRESS,EXPIRES,UNRESOLVED,SEEN,SOURCE",
		"Transaction":         "RESOURCES",
	}
	for _, kind := range kinds.All() {
		r := kind.New()
		table := kind.View.Table([]*resource.Resource{r}, true)
		if own, pinned := ownHeadings[kind.Name]; pinned {
			assert.Equal(t, "NAME,STATE,"+own+",AGE,ID,LABELS,OBSERVED,FOLDER,MESSAGE", strings.Join(table.Headings, ","))
		}
		assert.Empty(t, kind.View.Page(r, nil).Sections, kind.Name)
	}
}

func pageWith(kindName string, status any) (fields map[string]string, sections []view.Section) {
	kind := kinds.All().Named(kindName)
	return pageOf(kind.View, kind.New(), status)
}

func pageOf(v view.View, r *resource.Resource, status any) (fields map[string]string, sections []view.Section) {
	r.Status = resource.Status{State: resource.Reconciled, Observed: status}
	page := v.Page(r, nil)
	fields = map[string]string{}
	for _, field := range page.Fields {
		fields[field.Name] = field.Value
	}
	return fields, page.Sections
}

func TestClusterPageLeavesAJoiningInstanceOutOfTheEndpoints(t *testing.T) {
	fields, sections := pageWith(etcd.Kind, &etcd.Status{
		CommonStatus: service.CommonStatus{Port: 2379},
		CAExpiresAt:  time.Date(2040, 1, 2, 0, 0, 0, 0, time.UTC),
		LastSnapshot: time.Now().Add(-3 * time.Hour),
		Instances: []etcd.InstanceStatus{
			{ID: "a", Machine: "vm-1", PrivateIPv4: "10.0.0.1", PublicIPv4: "192.0.2.1", Health: etcd.Healthy},
			{ID: "b", Machine: "vm-2", PrivateIPv4: "10.0.0.2", Health: etcd.Unhealthy, Transition: etcd.Joining},
		},
	})
	assert.Subset(t, fields, map[string]string{
		"healthy":          "1/2",
		"endpoints":        "https://10.0.0.1:2379",
		"public endpoints": "https://192.0.2.1:2379",
		"ca expires":       "2040-01-02",
		"last snapshot":    "3h ago",
	})
	joining := []string{"b", "vm-2", "10.0.0.2", "", "unhealthy", "", "", "", "", "", "joining"}
	assert.Equal(t, joining, sections[0].Table.Rows[1])
}

func TestMachinePageTellsFitnessOnlyWhileItIsFree(t *testing.T) {
	status := &machine.Status{
		Fitness:      []machine.Fitness{{Kind: etcd.Kind}, {Kind: openvpn.ServerKind, Problem: "no tun"}},
		HostWarnings: []string{"slow disk"},
	}
	fields, _ := pageWith(machine.Kind, status)
	assert.Equal(t, "Etcd", fields["fit for"])
	assert.Equal(t, "not fit for OpenVpn: no tun; slow disk", fields["message"])

	status.ClaimedBy = "id"
	fields, _ = pageWith(machine.Kind, status)
	assert.NotContains(t, fields, "fit for")
	assert.Equal(t, "slow disk", fields["message"])
}

func TestServiceWithoutAViewShowsItsHosts(t *testing.T) {
	kind := service.Describe[openvpn.ServerSpec, openvpn.ServerStatus](resource.Kind{Name: "Relay"}, nil)
	common := service.CommonStatus{Status: addon.Status{Addons: []string{"probe"}}, Warnings: []string{"slow"}}
	status := &openvpn.ServerStatus{CommonStatus: common, Machine: "vm-1", PrivateIPv4: "10.0.0.1"}
	fields, sections := pageOf(kind.View, kind.New(), status)
	want := map[string]string{"state": "Reconciled", "hosts": "vm-1", "addons": "probe", "message": "slow"}
	assert.Subset(t, fields, want)
	hosts := view.Table{Headings: []string{"MACHINE", "ADDRESS"}, Rows: [][]string{{"vm-1", "10.0.0.1"}}}
	assert.Equal(t, []view.Section{{Title: "Hosts", Table: hosts}}, sections)
}
