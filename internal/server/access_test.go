package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// as returns the fixture for a new user over TCP, whose one policy has the rules.
func (f fixture) as(name, rules string) fixture {
	f.mustApply(fmt.Sprintf(`
- {kind: UserToken, metadata: {name: %[1]s}, spec: {userId: %[1]s}}
- {kind: User, metadata: {name: %[1]s}, spec: {accessPolicyIds: [%[1]s]}}
- {kind: AccessPolicy, metadata: {name: %[1]s}, spec: {content: %[2]q}}`, name, `{"rules": [`+rules+`]}`))
	issued := f.call("POST", "/user-token/"+f.one("UserToken", name).Key()+"/issue", "")
	return fixture{
		T:       f.T,
		Server:  f.Server,
		handler: f.Remote(),
		token:   issued.resource()["status"].(object)["token"].(string),
	}
}

func (r reply) resource() object { return r.body["resource"].(object) }

func (r reply) names() (names []any) {
	for _, listed := range r.body["resources"].([]any) {
		names = append(names, listed.(object)["metadata"].(object)["name"])
	}
	return names
}

func (f fixture) forbidden(yaml string) string {
	r := f.apply(yaml)
	assert.Equal(f, []any{http.StatusForbidden, "Unauthorized"}, []any{r.status, r.body["errorCode"]}, "%s: %s",
		yaml, r.body)
	return r.text("errorMessage")
}

const (
	teamRule = `{"action": "*", "resources": ["*"], "when": "folder == 'team'"}`
	teamNet  = `
- {kind: Vpc, metadata: {name: site, folderId: team}, spec: {ipv4Cidr: 10.30.0.0/16}}
- {kind: VpcSubnet, metadata: {name: own, folderId: team}, spec: {vpcId: site, ipv4Cidr: 10.30.1.0/24}}`
)

func newTeam(t *testing.T) (admin, team fixture) {
	admin = newFixture(t)
	admin.mustApply("[{kind: Folder, metadata: {name: team}}, {kind: Folder, metadata: {name: inner, folderId: team}}]")
	team = admin.as("team", teamRule)
	team.mustApply(teamNet) // another folder's Vpc of that name is no rival, since it cannot be seen
	return admin, team
}

func TestTokenOfOneFolderNeitherSeesNorUsesAnother(t *testing.T) {
	admin, team := newTeam(t)
	assert.Equal(t, []any{"own"}, team.call("GET", "/vpc-subnet/get-by-labels?maxPageSize=1", "").names())
	assert.ElementsMatch(t, []any{"team", "inner"}, team.call("GET", "/folder/get-by-labels", "").names())
	for _, other := range [][3]string{
		{"machine", "Machine", "vm-1"},
		{"ssh-private-key", "SshPrivateKey", "ops"},
		{"vpc-subnet", "VpcSubnet", "app"},
	} {
		r := admin.one(other[1], other[2])
		admin.write(func(tx *store.Tx) error { return tx.AddEvents(r.Key(), resource.Event{Message: "hidden"}) })
		path := "/" + other[0] + "/"
		assert.Equal(t, "NotFound", team.call("GET", path+r.Key(), "").text("errorCode"))
		assert.Equal(t, "NotFound", team.call("DELETE", path+r.Key(), "").text("errorCode"))
		assert.Equal(t, "NotFound", team.call("GET", path+"request/"+r.Status.LastChangeRequest.ID, "").text("errorCode"))
		assert.NotContains(t, team.call("GET", path+"get-by-labels", "").names(), other[2])
		assert.Empty(t, team.call("GET", "/events?resourceId="+r.Key(), "").body["events"])
		assert.NotContains(t,
			team.forbidden(fmt.Sprintf("{kind: %s, metadata: {id: %s, name: mine, folderId: team}}", other[1], r.Key())),
			other[2])
	}
	assert.Empty(t, team.call("GET", "/events", "").body["events"])
	assert.Len(t, admin.call("GET", "/events", "").body["events"], 3)

	key := admin.one("SshPrivateKey", "ops").Key()
	subnet := admin.one("VpcSubnet", "app").Key()
	for _, yaml := range []string{
		"{kind: Machine, metadata: {name: m, folderId: team}, spec: {vpcSubnetId: own, privateIpv4: 10.30.1.5, " +
			"ssh: {privateKeyId: " + key + "}}}",
		"{kind: Etcd, metadata: {name: kv, folderId: team}, spec: {instances: [{id: a, vpcSubnetId: " + subnet + "}]}}",
		"{kind: Transaction, metadata: {name: t, folderId: team}, spec: {etcds: [{metadata: {name: kv, " +
			"folderId: team}, spec: {" + oneInstance + "}}]}}",
	} {
		assert.Regexp(t, "no (SshPrivateKey|VpcSubnet) has the name or id", team.refusal(yaml))
	}
}

func TestPoolOffersOnlyTheMachinesThatTheSubmitterMayUse(t *testing.T) {
	admin, _ := newTeam(t)
	plan := func(f fixture) object {
		body := `{"resources": [{"kind": "Etcd", "metadata": {"name": "kv", "folderId": "team"}, ` +
			`"spec": {"instances": [{"id": "a", "vpcSubnetId": "app"}]}}]}`
		r := f.call("POST", "/plan", body)
		require.Equal(t, http.StatusOK, r.status, r.body)
		return r.body["plans"].([]any)[0].(object)
	}
	guest := plan(admin.as("guest", teamRule+`, {"action": ["read", "use"], "resources": ["VpcSubnet"]}`))
	assert.Nil(t, guest["claims"])
	assert.Equal(t, `too few free Machines in subnet "app": 1 needed, 0 free; register 1 more Machine`, guest["obstacle"])
	tenant := plan(admin.as("tenant", teamRule+`, {"action": ["read", "use"], "resources": ["vpc-subnet", "machines"]}`))
	assert.Equal(t, "vm-1", tenant["claims"].([]any)[0].(object)["machine"])
}

func TestNoChangeCrossesThePolicy(t *testing.T) {
	admin, team := newTeam(t)
	own := admin.one("VpcSubnet", "own").Key()
	assert.Contains(t, team.forbidden("{kind: Folder, metadata: {name: top}}"), "no policy lets you create it")
	assert.Contains(t, team.forbidden("{kind: Folder, metadata: {name: deep, folderId: inner}}"), "create it",
		"a folder grants nothing to those inside it")
	assert.Contains(t, team.forbidden("{kind: VpcSubnet, metadata: {id: "+own+", name: own, folderId: inner}}"),
		"give it that folder")
	assert.Contains(
		t,
		team.forbidden(
			"{kind: Transaction, metadata: {name: t, folderId: team}, spec: {folders: [{metadata: {name: top}}]}}",
		),
		`Folder "top"`,
	)
	for _, kind := range []string{"AccessPolicy", "User", "UserToken"} {
		assert.Contains(t, team.forbidden("{kind: "+kind+", metadata: {name: mine, folderId: team}}"), "create it")
	}

	reader := admin.as("reader", teamRule+`, {"action": "read", "resources": ["*"]}`)
	assert.Contains(t, reader.forbidden("{kind: Etcd, metadata: {name: kv, folderId: team}, spec: {"+oneInstance+"}}"),
		`no policy lets you use VpcSubnet "app"`)
	assert.Equal(t, http.StatusForbidden, reader.call("DELETE", "/machine/"+admin.one("Machine", "vm-1").Key(), "").status)
	assert.Equal(t, http.StatusForbidden,
		reader.call("POST", "/user-token/"+admin.one("UserToken", "team").Key()+"/issue", "").status)

	editor := admin.as("editor", teamRule+`, {"action": ["read", "update"], "resources": ["*"]}`)
	key := admin.one("SshPrivateKey", "ops").Key()
	assert.Contains(t, editor.forbidden("{kind: SshPrivateKey, metadata: {id: "+key+", name: ops, folderId: team}}"),
		"would give you the action readSecrets")
	editor.mustApply(
		"{kind: Machine, metadata: {name: vm-1, labels: {a: b}}, spec: {vpcSubnetId: app, privateIpv4: 10.20.1.11, " +
			"ssh: {privateKeyId: ops}}}",
	)

	admin.mustApply("{kind: Etcd, metadata: {name: secret-project}, spec: {instances: [{id: a, vpcSubnetId: own}]}}")
	assert.Equal(t, `VpcSubnet "own" is still used by another user's Etcd; delete those first`,
		team.call("DELETE", "/vpc-subnet/"+own, "").text("errorMessage"))
	assert.Equal(t, http.StatusForbidden,
		reader.call("POST", "/etcd/"+admin.one("Etcd", "secret-project").Key()+"/pause", "").status)
}

func TestConditions(t *testing.T) {
	admin, _ := newTeam(t)
	admin.mustApply(
		"{kind: Vpc, metadata: {name: lab-1, folderId: inner, labels: {env: test}}, spec: {ipv4Cidr: 10.0.0.0/8}}",
	)
	for i, c := range []struct {
		when  string
		names []any
	}{
		{`labels.env == 'test'`, []any{"lab-1"}},
		{`name startsWith 'oth' || folder == 'inner'`, []any{"other", "lab-1"}},
		{`'` + admin.one("Folder", "team").Key() + `' in folderIds`, []any{"site", "lab-1"}},
		{`folderIds[7] != ''`, nil}, // it fails as it runs
	} {
		user := admin.as(fmt.Sprint("u", i), fmt.Sprintf(`{"action": "read", "resources": ["Vpc"], "when": %q}`, c.when))
		assert.ElementsMatch(t, c.names, user.call("GET", "/vpc/get-by-labels", "").names(), c.when)
	}
	assert.Empty(t, admin.as("nobody", "").call("GET", "/folder/get-by-labels", "").names())

	for content, want := range map[string]string{
		`rules: []`:                    "it is not valid JSON",
		`{"rule": []}`:                 `unknown field "rule"`,
		`{"rules": [{"action": "*"}]}`: "rules[0].action and resources are both required",
		`{"rules": [{"action": "wirte", "resources": ["Ectd"]}]}`:                 `rules[0].resources: unknown kind "Ectd"`,
		`{"rules": [{"action": "change", "resources": "*"}]}`:                     `rules[0].action: "change" is none of`,
		`{"rules": [{"action": "*", "resources": "*", "when": "fodler == 'a'"}]}`: "rules[0].when: unknown name fodler",
		`{"rules": [{"action": "*", "resources": "*", "when": "name"}]}`:          "expected bool",
	} {
		assert.Contains(t,
			admin.refusal(fmt.Sprintf("{kind: AccessPolicy, metadata: {name: p}, spec: {content: %q}}", content)), want)
	}
}

func TestSecretsAreAnActionOfTheirOwnAndAreAudited(t *testing.T) {
	admin := newFixture(t)
	admin.mustApply(
		"{kind: Transaction, metadata: {name: t}, spec: {etcds: [{metadata: {name: kv}, " +
			"spec: {rootPassword: hunter2, " + oneInstance + "}}]}}",
	)
	reader := admin.as("reader", `{"action": ["read", "write"], "resources": ["*"]}`)
	keeper := admin.as("keeper", `{"action": ["read", "read-secrets"], "resources": ["*"]}`)
	cursor := admin.call("GET", "/audit", "").text("cursor")
	id := admin.one("Etcd", "kv").Key()
	for _, path := range []string{
		"/etcd/" + id + "?",
		"/etcd/get-by-labels?",
		"/transaction/" + admin.one("Transaction", "t").Key() + "?",
	} {
		assert.NotContains(t, fmt.Sprint(reader.call("GET", path, "").body), "hunter2")
		assert.NotContains(t, fmt.Sprint(keeper.call("GET", path+"secrets=false", "").body), "hunter2")
		assert.Contains(t, fmt.Sprint(keeper.call("GET", path, "").body), "hunter2")
	}
	reader.mustApply(cluster(instances("abc")))
	reader.mustApply(cluster(instances("abc")))
	reader.call("POST", "/etcd/"+id+"/pause", "")
	reader.call("DELETE", "/etcd/"+id, "")
	assert.Equal(t, http.StatusForbidden, keeper.call("GET", "/audit", "").status)

	var told []string
	text, err := json.Marshal(admin.call("GET", "/audit?after="+cursor, "").body["entries"])
	require.NoError(t, err)
	var entries []resource.AuditEntry
	require.NoError(t, json.Unmarshal(text, &entries))
	for _, e := range entries {
		assert.Equal(t, admin.one("UserToken", e.User.Name).Key(), e.TokenID)
		assert.Equal(t, resource.AuditAccepted, e.Outcome)
		told = append(told, strings.TrimSpace(fmt.Sprintln(e.User.Name, e.Action, e.Name, e.Generation, e.Detail)))
	}
	const read = "keeper readSecrets kv 1 spec.rootPassword"
	assert.Equal(t, []string{read, read, read, "reader update kv 2", "reader pause kv 2", "reader delete kv 2"}, told)
}

func TestTokenIsShownOnceAndExpires(t *testing.T) {
	admin := newFixture(t)
	other := admin.as("other", `{"action": "*", "resources": ["*"]}`)
	admin.mustApply("{kind: UserToken, metadata: {name: ci}, spec: {userId: admin}}")
	path := "/user-token/" + admin.one("UserToken", "ci").Key()
	shown := func(f fixture) any { return f.call("GET", path, "").resource()["status"].(object)["token"] }
	assert.Nil(t, shown(other))
	ci := fixture{T: t, Server: admin.Server, handler: admin.Remote(), token: shown(admin).(string)}
	assert.Nil(t, shown(admin))
	assert.Equal(t, http.StatusOK, ci.call("GET", path, "").status)

	assert.Contains(t, admin.refusal("{kind: UserToken, metadata: {name: ci}, spec: {userId: other}}"),
		"spec.userId: cannot change")
	admin.mustApply("{kind: UserToken, metadata: {name: ci}, spec: {userId: admin, expiresAt: 2020-01-01}}")
	assert.Equal(t, "the token expired at 2020-01-01", ci.call("GET", path, "").text("errorMessage"))
}

func TestOnlyAnAdministratorNamesAKeyOfTheDaemonsAgent(t *testing.T) {
	admin, team := newTeam(t)
	key := func(spec string) string {
		return "{kind: SshPrivateKey, metadata: {name: held, folderId: team}, spec: {" + spec + "}}"
	}
	stored := admin.one("SshPrivateKey", "ops")
	held := "agentKey: " + resource.StatusOf[machine.KeyStatus](stored).PublicKey
	private := fmt.Sprintf("privateKey: %q", stored.Spec.(*machine.KeySpec).PrivateKey)
	assert.Contains(t, team.refusal(key(held)), "the agent's keys are the daemon's own")
	assert.Contains(t, admin.refusal(key(held+", "+private)), "cannot be given together with privateKey")
	team.mustApply(key(private))
	admin.mustApply(key(held))
	assert.Equal(t, &machine.KeySpec{AgentKey: resource.StatusOf[machine.KeyStatus](stored).PublicKey},
		admin.one("SshPrivateKey", "held").Spec)
	assert.Equal(t, "unchanged", team.mustApply(key("")))
	team.mustApply(key(private))
	assert.Empty(t, admin.one("SshPrivateKey", "held").Spec.(*machine.KeySpec).AgentKey)
}
