package kinds_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
)

func TestNamesAreDistinct(t *testing.T) {
	require.NoError(t, kinds.All().Validate())
	clash := network.Vpcs()
	clash.Name = "Other"
	assert.ErrorContains(t, kinds.All(clash).Validate(), `Vpc and Other both have the name "vpc"`)
}

func TestNoKindRepeatsACommonStatusField(t *testing.T) {
	common := map[string]bool{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[resource.Status]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		common[name] = true
	}
	for _, kind := range kinds.All() {
		if kind.NewStatus == nil {
			continue
		}
		for _, field := range reflect.VisibleFields(reflect.TypeOf(kind.NewStatus()).Elem()) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			assert.False(t, common[name], "%s has status.%s", kind.Name, name)
		}
	}
}

func TestOwnStatusSharesAnObjectWithTheRest(t *testing.T) {
	all := kinds.All().Kinds()
	for _, c := range []struct{ kind, fields string }{
		{etcd.Kind, ``},
		{machine.Kind, `,"clockOffsetSeconds":0`},
		{openvpn.UserKind, `,"config":"<ca>","access":"active","appliedOn":{"a":2}`},
		{openvpn.ServerKind, `,"caCert":"c","port":1,"addons":[],"nodeExporterEndpoints":[],"publicIpV4":"",` +
			`"machine":"m","machineId":"i","privateIpV4":"p","serving":false,"connectedUsers":0`},
	} {
		common, err := json.Marshal(resource.Status{State: resource.Reconciled})
		require.NoError(t, err)
		stored := strings.TrimSuffix(string(common), "}") + c.fields + "}"
		status, err := all.Named(c.kind).ReadStatus([]byte(stored))
		require.NoError(t, err)
		assert.Equal(t, c.fields == "", status.Observed == nil, c.kind)
		written, err := status.MarshalJSON()
		require.NoError(t, err)
		assert.Equal(t, stored, string(written))
	}
}

func TestDeletingAClusterComesWithAWarning(t *testing.T) {
	descriptor := kinds.All().Named(etcd.Kind)
	r := descriptor.New()
	r.Metadata.Name = "kv"
	assert.Equal(t, `this destroys all data of Etcd "kv"`, descriptor.DeleteWarning(r))
	r.Status.Observed = &etcd.Status{Instances: []etcd.InstanceStatus{{Machine: "vm-1", PrivateIPv4: "10.20.1.11"}}}
	assert.Equal(t, `this destroys all data of Etcd "kv" on vm-1 (10.20.1.11)`, descriptor.DeleteWarning(r))
}
