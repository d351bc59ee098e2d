package inventory

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"airlift.example/airlift/internal/inventory/sshconfig"
	"airlift.example/airlift/internal/kinds/machine"
)

func lookUp(_ context.Context, name string) ([]netip.Addr, error) {
	var addresses []netip.Addr
	zone := map[string]string{
		"db01":  "10.20.1.11",
		"db02":  "10.20.1.12",
		"db03":  "10.20.1.13",
		"twice": "10.1.1.1 10.1.1.2",
	}
	for address := range strings.FieldsSeq(zone[name]) {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	if addresses == nil {
		return nil, errors.New("no such host")
	}
	return addresses, nil
}

func convert(t *testing.T, options Options, text string, others ...string) Result {
	t.Helper()
	inv, err := read(text, others...)
	require.NoError(t, err)
	options.Subnet = "app"
	options.Lookup = lookUp
	return Machines(t.Context(), inv.Hosts, options)
}

func summaryOf(result Result) (lines []string) {
	for _, r := range result.Machines {
		spec := r.Spec.(*machine.Spec)
		line := r.Metadata.Name + " " + spec.PrivateIPv4
		for _, hop := range spec.Route() {
			line += fmt.Sprintf(" %s@%s/%s", hop.User, hop.Address, hop.PrivateKeyID)
		}
		lines = append(lines, fmt.Sprint(line, " ", r.Metadata.Labels))
	}
	return lines
}

func TestAllFormsGiveTheSameMachines(t *testing.T) {
	const db = "group/site:true owner:platform rack:row 1 tier:gold zone:east]"
	want := []string{
		"gateway 10.20.1.5 admin@10.20.1.5:22/deploy map[]",
		"db01 10.20.1.11 postgres@10.20.1.11:22/deploy map[group/db:true group/etcd:true " + db,
		"db02 10.20.1.12 postgres@10.20.1.12:22/deploy map[group/db:true " + db,
		"db03 10.20.1.13 postgres@10.20.1.13:22/deploy map[group/db:true " + db,
		"10.20.1.20 10.20.1.20 deploy@10.20.1.20:2222/deploy map[group/db:true " + strings.Replace(db, "row 1", "b", 1),
		"node1 10.20.1.31 deploy@203.0.113.7:2200/deploy " +
			"map[backup:true group/etcd:true group/site:true owner:platform zone:west]",
	}
	for _, path := range []string{"ini/hosts", "yaml/hosts.yml"} {
		windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
			String(strings.ReplaceAll(sample(t, path), "\n", "\r\n"))
		require.NoError(t, err)
		for _, text := range []string{sample(t, path), windows} {
			result := convert(t, Options{}, text)
			assert.Equal(t, want, summaryOf(result), path)
			assert.Equal(t, []Key{{"deploy", "~/.ssh/deploy.pem"}}, result.Keys)
			assert.Empty(t, append(result.LeftOut, result.Warnings...))
		}
	}

	listed := convert(t, Options{Key: "ops"}, `{
	"_meta": {"hostvars": {"db01": {"ansible_port": 2222, "rack": {"__ansible_unsafe": "a"}, "ansible_user": "ops"}}},
	"all": {"children": ["ungrouped", "site"]}, "site": {"children": ["db"]}, "db": {"hosts": ["db01"]}}`,
		"host_vars/db01.yml", "rack: not read again")
	assert.Equal(t, []string{"db01 10.20.1.11 ops@10.20.1.11:2222/ops map[group/db:true group/site:true rack:a]"},
		summaryOf(listed))
}

func TestWhatCannotBeCarriedOverIsNamedAndNotPrinted(t *testing.T) {
	result := convert(t, Options{Key: "ops"}, `
local ansible_connection=local
localhost ansible_host=127.0.0.1
jinja ansible_host="{{ lookup('env', 'hunter2') }}"
vaulted ip=10.20.1.9
unknown
twice
proxied ip=10.20.1.8 ansible_ssh_common_args='-o ProxyCommand="sshpass -p hunter2 ssh -W %h:%p gate"'
db01 ansible_password=hunter2 db_token=hunter2 url=postgres://me:hunter2@db rack="{{ hunter2 }}" zone=a
alias ansible_host=10.20.1.11
[all:vars]
ansible_user=ops
`,
		"host_vars/vaulted.yml", "ansible_port: !vault |\n  hunter2",
		"host_vars/db01/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\nhunter2")
	assert.Equal(t, []string{"db01 10.20.1.11 ops@10.20.1.11:22/ops map[zone:a]"}, summaryOf(result))
	told := fmt.Sprint(result.LeftOut, result.Warnings)
	for _, want := range []string{
		"ansible_connection is local, and Airlift connects only by SSH [local]",
		"it is reached at 127.0.0.1; set ip to its private IPv4 address [localhost]",
		"ansible_host is a Jinja template; give it a plain value [jinja]",
		"ansible_port is encrypted by Ansible Vault; give it a plain value [vaulted]",
		"the name unknown does not resolve", "the name twice has 2 addresses",
		"Airlift runs no other [proxied]", "it has the address 10.20.1.11, as db01 has [alias]",
		"ansible_password is not carried over", "host_vars/db01/vault.yml is encrypted",
		"a secret: db_token [db01]", "word or phrase: url [db01]", "a Jinja template: rack [db01]",
	} {
		assert.Contains(t, told, want)
	}
	assert.NotContains(t, told, "hunter2")
}

func TestInventoryWinsOverSSHConfig(t *testing.T) {
	config, err := sshconfig.Load(filesOf("config", `
Host gate
  HostName 203.0.113.1
  User jump
  IdentityFile ~/.ssh/gate/id
Host 10.20.* !10.20.1.3
  ProxyJump gate
Host *
  User nobody
  Port 2200
  IdentityFile ~/.ssh/id
`), "config", "/home/me")
	require.NoError(t, err)
	const hosts = `
a ansible_host=10.20.1.1 ansible_user=ops ansible_port=22
b ansible_host=10.20.1.2 ansible_ssh_common_args='-o ProxyCommand="ssh -q -W %h:%p -p 22 me@203.0.113.2"'
c ansible_host=10.20.1.3`
	result := convert(t, Options{SSHConfig: config}, hosts)
	assert.Equal(t, []string{
		"a 10.20.1.1 jump@203.0.113.1:2200/id ops@10.20.1.1:22/id-2 map[]",
		"b 10.20.1.2 me@203.0.113.2:22/id-2 nobody@10.20.1.2:2200/id-2 map[]",
		"c 10.20.1.3 nobody@10.20.1.3:2200/id-2 map[]",
	}, summaryOf(result))

	chosen := convert(t, Options{SSHConfig: config, Key: "ops"}, hosts)
	assert.Equal(t, "a 10.20.1.1 jump@203.0.113.1:2200/id ops@10.20.1.1:22/ops map[]", summaryOf(chosen)[0])
	assert.Equal(t, []Key{{"id", "~/.ssh/gate/id"}}, chosen.Keys)
}

func TestManySettingsDoNotCrowdOutTheHostsOwnLabels(t *testing.T) {
	var settings string
	for i := range 100 {
		settings += fmt.Sprintf("setting%d: on\n", i)
	}
	const hosts = "[etcd]\ndb01 rack=a"
	crowded := convert(t, Options{Key: "ops"}, hosts, "group_vars/all.yml", settings)
	assert.Equal(t, map[string]string{"group/etcd": "true", "rack": "a"}, crowded.Machines[0].Metadata.Labels)
	assert.Contains(t, fmt.Sprint(crowded.Warnings), "at most 64 labels: setting0")
	chosen := convert(t, Options{Key: "ops", Labels: []string{"setting7"}}, hosts, "group_vars/all.yml", settings)
	assert.Equal(t, map[string]string{"group/etcd": "true", "setting7": "true"}, chosen.Machines[0].Metadata.Labels)
}
