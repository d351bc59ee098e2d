package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
)

const oneInstance = "instances: [{id: a, vpcSubnetId: app}]"

func cluster(spec string) string { return "{kind: Etcd, metadata: {name: kv}, spec: {" + spec + "}}" }

func machineAt(spec string) string {
	return "{kind: Machine, metadata: {name: vm-2}, spec: {vpcSubnetId: app, " + spec + "}}"
}

func TestRefusalsNameTheFieldAndTheRule(t *testing.T) {
	f := newFixture(t)
	three := func(b, c string) string {
		return cluster("instances: [{id: a, vpcSubnetId: app}, " + b + ", " + c + "]")
	}
	addon := func(fields string) string { return cluster(oneInstance + ", addons: [" + fields + "]") }
	const b, c = "{id: b, vpcSubnetId: db}", "{id: c, vpcSubnetId: app}"

	for _, test := range [][2]string{
		{cluster(""), `Etcd "kv": spec.instances: a cluster has 1, 3, 5 or 7 instances, not 0`},
		{cluster("instances: [" + b + ", " + c + "]"), "spec.instances: a cluster has 1, 3, 5 or 7 instances, not 2"},
		{cluster("instances: [" + strings.Repeat(b+",", 9) + "]"), "not 9"},
		{three(b, "{id: A, vpcSubnetId: app}"), `spec.instances[2].id: "A" repeats the id of instances[0]`},
		{three(b, `{id: "c; reboot", vpcSubnetId: app}`), `spec.instances[2].id: "c; reboot" must be a ULID or a short name`},
		{three(b, `{id: "c\n", vpcSubnetId: app}`), `spec.instances[2].id: "c\n" must be`},
		{three(b, "{id: c, vpcSubnetId: far}"),
			`spec.instances[2].vpcSubnetId: is in Vpc "other", and instances[0] in Vpc "site"`},
		{three("{id: b, vpcSubnetId: nope}", c), `spec.instances[1].vpcSubnetId: no VpcSubnet has the name or id "nope"`},
		{three("{id: b, vpcSubnetId: "+f.one("Vpc", "site").Key()+"}", c), "spec.instances[1].vpcSubnetId: no VpcSubnet has"},
		{three("{id: b}", c), "spec.instances[1].vpcSubnetId: is required"},
		{cluster(oneInstance + ", tier: premium"), `spec.tier: "premium" is not offered; the only tier is standard`},
		{cluster(oneInstance + ", etcdVersion: 3.5.15"),
			`spec.etcdVersion: the bundle has no etcd "3.5.15"; it offers 3.7.4, 3.6.17`},
		{cluster(oneInstance + ", rootPassword: " + strings.Repeat("é", 40)),
			"spec.rootPassword: is longer than the 72 bytes"},
		{addon("{name: node_exporter}"), "spec.addons[0].version: is required"},
		{addon("{version: 1.12.1}"), "spec.addons[0].name: is required"},
		{addon("{name: " + strings.Repeat("n", 33) + ", version: 1}"),
			"spec.addons[0].name: has 33 characters; 32 is the most"},
		{addon("{name: n, version: " + strings.Repeat("1", 17) + "}"),
			"spec.addons[0].version: has 17 characters; 16 is the most"},
		{addon("{name: node_exporter, version: 1.0.0}"),
			`spec.addons[0]: "node_exporter@1.0.0" is not offered; the bundle has node_exporter@1.12.1`},
		{addon("{name: etcd, version: 3.7.4}"), `"etcd@3.7.4" is not offered`},
		{addon("&a {name: node_exporter, version: 1.12.1}, *a"), `spec.addons[1].name: "node_exporter" is listed twice`},

		{"{kind: Vpc, metadata: {name: v}, spec: {ipv4Cidr: 0.0.0.0/0}}", "spec.ipv4Cidr: cannot be /0"},
		{"{kind: Vpc, metadata: {name: v}, spec: {ipv4Cidr: 10.1.2.3/8}}", "has host bits set; the range is 10.0.0.0/8"},
		{`{kind: Vpc, metadata: {name: v}, spec: {ipv4Cidr: "fd00::/8"}}`, "is not an IPv4 range"},
		{"{kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.0.0.0/8}}",
			`spec.ipv4Cidr: cannot change while it is used by VpcSubnet "app", VpcSubnet "db"`},
		{"{kind: VpcSubnet, metadata: {name: s}, spec: {vpcId: site, ipv4Cidr: 10.20.0.0/15}}", "is not inside 10.20.0.0/16"},
		{"{kind: VpcSubnet, metadata: {name: s}, spec: {vpcId: site, ipv4Cidr: 10.20.1.128/25}}",
			`overlaps 10.20.1.0/24, the range of VpcSubnet "app"`},
		{machineAt("privateIpv4: 10.20.2.5, ssh: {privateKeyId: ops}"),
			"spec.privateIpv4: 10.20.2.5 is not inside 10.20.1.0/24"},
		{machineAt("privateIpv4: 10.20.1.11, ssh: {privateKeyId: ops}"), `is already the address of Machine "vm-1"`},
		{machineAt("privateIpv4: 10.20.1.12"), "spec.ssh.privateKeyId: is required"},
		{machineAt(`privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops, address: "vm:ssh"}`),
			`spec.ssh.address: "vm:ssh" is not HOST or HOST:PORT`},
		{machineAt(`privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops, address: "root@vm"}`), "is not HOST or HOST:PORT"},
		{machineAt(`privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops, hostKey: "SHA256:abc"}`),
			"spec.ssh.hostKey: is not a public key"},
		{machineAt("privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops, jump: [{privateKeyId: ops}]}"),
			"spec.ssh.jump[0].address: is required"},
		{"{kind: SshPrivateKey, metadata: {name: k}, " +
			"spec: {privateKey: " + resource.StatusOf[machine.KeyStatus](f.one("SshPrivateKey", "ops")).PublicKey + "}}",
			"is a public key"},
		{"{kind: Folder, metadata: {id: one, name: f}}", `metadata.id: "one" is not a ULID`},
		{"{kind: Folder, metadata: {id: " + f.one("Vpc", "site").Key() + ", name: f}}", `is the id of Vpc "site"`},
		{"{kind: Folder, metadata: {id: " + resource.DefaultFolderID + ", name: default, folderId: default}}",
			"a folder cannot be inside itself"},
		{"[{kind: Folder, metadata: {name: f}}, {kind: Folder, metadata: {name: f}}]", "it is given twice"},
	} {
		r := f.apply(test[0])
		assert.Equal(t, http.StatusBadRequest, r.status, test[0])
		assert.Equal(t, "BadData", r.text("errorCode"))
		assert.Contains(t, r.text("errorMessage"), test[1])
	}
	assert.Empty(t, f.named("Etcd", "kv"))
}

func TestOneBadDocumentStoresNothingAndAllAreReported(t *testing.T) {
	f := newFixture(t)
	r := f.apply(`
- {kind: Folder, metadata: {name: good}}
- {kind: Etcd, metadata: {name: kv}, spec: {tier: gold, ` + oneInstance + `}}
- {kind: VpcSubnet, metadata: {name: child}, spec: {vpcId: bad, ipv4Cidr: 10.0.0.0/24}}
- {kind: Vpc, metadata: {name: bad}, spec: {ipv4Cidr: 10.0.0.1/8}}`)
	assert.Equal(t, `Etcd "kv": spec.tier: "gold" is not offered; the only tier is standard
Vpc "bad": spec.ipv4Cidr: 10.0.0.1/8 has host bits set; the range is 10.0.0.0/8`, r.text("errorMessage"))
	assert.Empty(t, f.named("Folder", "good"))
}

func TestDefaultsAreFixedAndAbsentFieldsKept(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, "created", f.mustApply(cluster(oneInstance)))
	first := f.one("Etcd", "kv")
	spec := first.Spec.(*etcd.Spec)
	assert.Equal(t, "3.6.17", spec.EtcdVersion)
	assert.Equal(t, "standard", spec.Tier)
	assert.Len(t, spec.RootPassword, 26)
	assert.Equal(t, f.one("VpcSubnet", "app").Key(), spec.Instances[0].VpcSubnetID)
	assert.Equal(t, "unchanged", f.mustApply(cluster(oneInstance)))
	assert.Equal(t, first, f.one("Etcd", "kv"))

	const extras = ", addons: [{name: node_exporter, version: v1.12.1}], machineSelector: {a: b}"
	put := func(more string) *etcd.Spec {
		r := f.call("PUT", "/etcd", `{"metadata": {"id": "`+first.Key()+`", "name": "kv"},
			"spec": {"rootPassword": "", "etcdVersion": "", "instances": [{"id": "a", "vpcSubnetId": "app"}]`+more+`}}`)
		require.Equal(t, http.StatusOK, r.status, r.body)
		return f.one("Etcd", "kv").Spec.(*etcd.Spec)
	}
	assert.Equal(t, "updated", f.mustApply(cluster(oneInstance+extras)))
	assert.Equal(t, []addon.Addon{{Name: "node_exporter", Version: "1.12.1"}}, put("").Addons)
	assert.Equal(t, map[string]string{"a": "b"}, put("").MachineSelector)
	assert.EqualValues(t, 2, f.one("Etcd", "kv").Metadata.Generation)
	assert.Equal(t, spec, put(`, "addons": [], "machineSelector": {}`))

	f.mustApply(cluster(oneInstance + extras))
	f.mustApply(cluster(oneInstance))
	assert.Equal(t, spec, f.one("Etcd", "kv").Spec, "in a manifest, absent means none")

	key := resource.StatusOf[machine.KeyStatus](f.one("SshPrivateKey", "ops")).PublicKey
	f.mustApply(machineAt("privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops, hostKey: " + key + "}"))
	assert.Equal(t, "unchanged", f.mustApply(machineAt("privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops}")))
	assert.Equal(t, "unchanged", f.mustApply("{kind: SshPrivateKey, metadata: {name: ops}}"))
}

func TestChangesWithoutStepsAreRefusedOnceAMachineIsClaimed(t *testing.T) {
	f := newFixture(t)
	f.mustApply(cluster(oneInstance + ", vmOfferId: typo"))
	f.mustApply(cluster(oneInstance))
	claim := store.Claim{
		ID:         "claim",
		ResourceID: f.one("Etcd", "kv").Key(),
		MachineID:  f.one("Machine", "vm-1").Key(),
		Purpose:    "kv",
	}
	require.NoError(t, f.Store.Write(t.Context(), func(tx *store.Tx) error { return tx.AddClaim(claim) }))
	f.mustApply("{kind: VpcSubnet, metadata: {name: other}, spec: {vpcId: site, ipv4Cidr: 10.20.9.0/24}}")
	moved := f.apply("{kind: Machine, metadata: {name: vm-1}, " +
		"spec: {vpcSubnetId: other, privateIpv4: 10.20.9.11, ssh: {privateKeyId: ops}}}")
	assert.Contains(t, moved.text("errorMessage"), "spec.vpcSubnetId: cannot change while the Machine is claimed for kv")
	for field, spec := range map[string]string{
		"clientAuth": oneInstance + ", clientAuth: certificate",
		"dataDir":    oneInstance + ", dataDir: /mnt/etcd",
	} {
		assert.Contains(t, f.apply(cluster(spec)).text("errorMessage"), "spec."+field+": cannot change")
	}

	// A host is given up only after its cleaning has been tried.
	f.call("DELETE", "/etcd/"+claim.ResourceID, "")
	assert.Contains(t, f.call("DELETE", "/machine/"+claim.MachineID+"?abandon=true", "").text("errorMessage"),
		"is still being cleaned")
}

func TestNamesAreMatchedWithinTheirFolder(t *testing.T) {
	f := newFixture(t)
	const documents = `
- {kind: Vpc, metadata: {name: site, folderId: inner}, spec: {ipv4Cidr: 10.30.0.0/16}}
- {kind: Folder, metadata: {name: inner, folderId: outer}}
- {kind: Folder, metadata: {name: outer}}`
	assert.Equal(t, "created", f.mustApply(documents))
	assert.Equal(t, "unchanged", f.mustApply(documents))
	sites := f.named("Vpc", "site")
	require.Len(t, sites, 2)

	r := f.apply("{kind: VpcSubnet, metadata: {name: s}, spec: {vpcId: site, ipv4Cidr: 10.30.1.0/24}}")
	assert.Contains(t, r.text("errorMessage"), sites[0].Key()+", "+sites[1].Key())
}

func TestDeleteIsRefusedWithItsReason(t *testing.T) {
	f := newFixture(t)
	remove := func(segment, kind, name string) reply {
		return f.call("DELETE", "/"+segment+"/"+f.one(kind, name).Key(), "")
	}
	assert.Contains(t, remove("folder", "Folder", "default").text("errorMessage"), "is the default folder")
	assert.Contains(t, remove("vpc", "Vpc", "other").text("errorMessage"), `is still used by VpcSubnet "far"`)
	assert.Equal(t, http.StatusOK, remove("vpc-subnet", "VpcSubnet", "far").status)
	assert.Equal(t, http.StatusOK, remove("vpc", "Vpc", "other").status, "it is queued behind its subnet")
	assert.Contains(t, f.apply(cluster("instances: [{id: a, vpcSubnetId: far}]")).text("errorMessage"),
		`VpcSubnet "far" is being deleted`)

	f.mustApply("{kind: Folder, metadata: {name: f, deleteProtection: true}}")
	f.mustApply("{kind: Folder, metadata: {name: f, description: still protected}}")
	assert.Equal(t, "ResourceIsDeleteProtected", remove("folder", "Folder", "f").text("errorCode"))
	f.mustApply("{kind: Folder, metadata: {name: f, deleteProtection: false}}")
	assert.Equal(t, http.StatusOK, remove("folder", "Folder", "f").status)
}
