package test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	consoleURL = "http://127.0.0.1:8420"
	// markup would run a script, or show without its tags, if a page took it for HTML.
	markup = `<img src=x onerror="alert(1)"><b>laptop</b>`
)

// consoleUser does all through the browser, and checks the outcome as a client of the services.
type consoleUser struct {
	*site
	*tab
	hosts []*lab.Host
}

func TestConsole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	gateway := vm(4)
	gateway.Public = []lab.Public{{}}
	u := consoleUser{site: s, hosts: s.boot(t, vm(1), vm(2), vm(3), gateway)}
	s.serve(t, "--listen", "127.0.0.1:8420")
	u.tab = s.openBrowser(t)
	runStages(t, []stage{
		{"a link logs in once", u.logsIn},
		{"an empty store leads to a cluster", u.makesACluster},
		{"the cluster grows", u.grows},
		{"a snapshot is restored", u.restores},
		{"a VPN user connects with a downloaded profile", u.makesAVpn},
		{"a fault shows with its remedy, and the logs tell more", u.seesAFault},
		{"the other pages fit the screen", u.looksAround},
		{"a CA and a backup target are added", u.addsSiteResources},
		{"a notice tells that the daemon is away", u.missesTheDaemon},
		{"a user with few rights has few controls", u.hasFewRights},
	})
}

func (u consoleUser) logsIn(t *testing.T) {
	link := u.airlift(t, "console")
	u.open(t, link)
	u.see(t, "Get started")
	u.look(t, "empty")
	assert.Empty(t, u.evaluate(t, "document.cookie"))
	u.follow(t, "Log out")
	u.look(t, "login")
	u.open(t, link)
	u.see(t, "the link has been used")
	u.open(t, u.airlift(t, "console"))
	u.see(t, "Get started")
}

// create fills in a form that is open, applies its plan, and returns to the overview.
func (u consoleUser) create(t *testing.T, fields ...string) {
	t.Helper()
	u.fill(t, fields...)
	u.follow(t, "Show the plan", "Apply")
	u.see(t, "The request is done")
	u.follow(t, "Overview")
}

func (u consoleUser) makesACluster(t *testing.T) {
	key, err := os.ReadFile(u.KeyFile())
	require.NoError(t, err)
	u.follow(t, "Add a key")
	u.create(t, "Name", "ops", "Private key", string(key))

	u.follow(t, "Add a VPC")
	u.fill(t, "Name", "site", "IPv4 range", "10.20.0.1/16")
	u.do(t, chromedp.Focus(`[name="spec.ipv4Cidr"]`))
	u.leave(t, func() { u.do(t, chromedp.KeyEvent(kb.Enter)) })
	assert.Equal(t, "10.20.0.1/16", u.evaluate(t, `document.querySelector("[aria-invalid=true]").value`))
	u.see(t, "has host bits set")
	u.look(t, "form-error")
	u.create(t, "IPv4 range", vpcRange)

	u.follow(t, "Add a subnet")
	u.create(t, "Name", "app", "IPv4 range", "10.20.1.0/24")
	for i, host := range u.hosts[:3] {
		u.follow(t, "Add a Machine")
		u.fill(t, "Name", host.Name, "Private address", host.IP())
		u.click(t, "More settings")
		u.look(t, "machine-form")
		u.create(t, "Labels", "rack=r"+strconv.Itoa(i+1))
	}

	u.follow(t, "Create a cluster")
	u.look(t, "cluster-form")
	u.follow(t, "Remove", "Remove")
	u.fill(t, "Name", "kv")
	u.follow(t, "YAML")
	u.look(t, "cluster-yaml")
	u.follow(t, "Show the plan")
	u.see(t, "would be created", "Machines to claim", "bootstrapping")
	u.follow(t, "Apply")
	u.see(t, "The request is done", "leader")
	u.requireServing(t, 1)
}

func (u consoleUser) grows(t *testing.T) {
	u.follow(t, "Grow", "Show the plan")
	u.look(t, "plan")
	u.follow(t, "Apply")
	u.see(t, "In progress", "Last event")
	u.look(t, "cluster-growing")
	u.see(t, "The request is done", "3/3", "r3")
	u.requireServing(t, 3)
	u.follow(t, "Summary")
	u.look(t, "cluster")
}

func (u consoleUser) restores(t *testing.T) {
	put := func(value string) {
		_, err := u.etcdctl(t, "", "put", "greeting", value)
		require.NoError(t, err)
	}
	put("saved")
	u.follow(t, "Save a snapshot", "Save a snapshot", "Snapshots")
	u.see(t, "manual")
	u.look(t, "snapshots")
	put("lost")
	u.follow(t, "Restore")
	u.fill(t, "Type the name kv to confirm", "kw")
	u.follow(t, "Restore")
	u.see(t, "that is not the name")
	u.look(t, "restore")
	u.fill(t, "Type the name kv to confirm", "kv")
	u.follow(t, "Restore")
	u.see(t, "The request is done", "3/3")
	value, err := u.etcdctl(t, "", "get", "greeting", "--print-value-only")
	require.NoError(t, err)
	assert.Equal(t, "saved", value)
}

func (u consoleUser) makesAVpn(t *testing.T) {
	gateway := u.hosts[3]
	u.follow(t, "Apply YAML")
	u.fill(t, "Manifest", machineManifest(gateway)+
		"---\n{kind: FloatingIp, metadata: {name: gate}, spec: {address: "+gateway.PublicIP()+"}}")
	u.follow(t, "Show the plan", "Apply", "VPN access", "New access setting")
	u.create(t, "Name", "staff", "Allowed IPv4 ranges", "10.20.1.0/24")
	u.follow(t, "VPN servers", "New VPN server")
	u.create(t, "Name", "gate")
	u.follow(t, "gate", "Add a user")
	u.click(t, "staff")
	u.look(t, "vpn-user-form")
	u.create(t, "Name", markup)
	u.follow(t, "gate")
	u.see(t, markup, "active")
	u.look(t, "vpn-server")
	u.follow(t, markup)
	u.look(t, "vpn-user")
	u.follow(t, "Download the profile")
	u.click(t, "Download the profile")
	var profile []byte
	eventually(t, func(c *assert.CollectT) {
		saved, _ := filepath.Glob(u.downloads + "/*.ovpn")
		require.Len(c, saved, 1)
		var err error
		profile, err = os.ReadFile(saved[0])
		require.NoError(c, err)
	})
	laptop := u.dialIn(t, "laptop", string(profile))
	laptop.await(t, tunnelUp)
	assert.True(t, u.accepts(laptop.Dial, u.hosts[0], 2379))

	u.follow(t, "Cancel")
	u.see(t, "Sessions", laptop.address(t))
	u.look(t, "vpn-sessions")
	u.click(t, "More")
	u.follow(t, "Disable", "Show the plan", "Apply")
	u.see(t, "The request is done", "disabled")
	assert.False(t, u.accepts(laptop.Dial, u.hosts[0], 2379))
}

func (u consoleUser) seesAFault(t *testing.T) {
	u.follow(t, "Overview", "kv")
	u.click(t, "More")
	u.look(t, "menu")
	u.follow(t, "Pause", "Pause")
	u.sh(t, u.hosts[1], "systemctl stop "+etcdUnit)
	_, err := u.try("", airliftPath, "wait", "etcd", "kv", "--timeout", "2s")
	require.Error(t, err)
	u.see(t, "unhealthy", "2/3")
	u.look(t, "cluster-fault")
	u.follow(t, "Overview")
	u.see(t, "Needs attention", "Remedy:")
	u.look(t, "overview-fault")
	out, err := u.try("", airliftPath, "status")
	assert.ErrorContains(t, err, "exit status 2")
	assert.Contains(t, out, "etcd/kv")

	u.open(t, consoleURL+"/r/etcd/"+u.get(t, "etcd", "kv").Metadata.ID+"/logs?instance=vm-2")
	u.see(t, "received signal; shutting down")
	u.look(t, "logs")
	assert.Regexp(t, `vm-2 +info +received signal; shutting down`, u.airlift(t, "logs", "etcd", "kv"))
	u.follow(t, "Resume", "Resume")
	u.see(t, "3/3")
	u.airlift(t, "wait", "etcd", "kv")
}

func (u consoleUser) looksAround(t *testing.T) {
	for _, way := range [][]string{
		{"Connect"}, {"Events"}, {"YAML"}, {"Overview"}, {"Machines"}, {"vm-1"}, {"Check", "Check"},
		{"Policies", "admin"}, {"Audit log"},
	} {
		u.follow(t, way...)
		u.look(t, strings.ToLower(way[0]))
	}
	u.see(t, markup)
}

func (u consoleUser) addsSiteResources(t *testing.T) {
	u.follow(t, "Certificate authorities", "New certificate authority")
	u.fill(t, "Name", "corp")
	u.follow(t, "Show the plan", "Apply")
	u.see(t, "it has no certificate yet", "BEGIN CERTIFICATE REQUEST")
	assert.NotContains(t, u.text(t), "Show secrets")
	u.look(t, "authority")

	u.follow(t, "Backup targets", "New backup target")
	u.look(t, "target-form")
	u.evaluate(t, `document.querySelector('[name="spec.directory.path"]').value = `+strconv.Quote(t.TempDir()))
	u.fill(t, "Name", "share", "Interval", "24h")
	u.follow(t, "Show the plan", "Apply")
	u.see(t, "The request is done")
	u.look(t, "target")
	u.follow(t, "Events")
	u.see(t, "backed up the daemon's state")
	u.airlift(t, "delete", "backup-target", "share", "--wait")
}

func (u consoleUser) missesTheDaemon(t *testing.T) {
	const notice = "The daemon does not answer"
	u.follow(t, "Overview")
	u.kill(t)
	u.see(t, notice)
	u.look(t, "away")
	u.serve(t, "--listen", "127.0.0.1:8420")
	eventually(t, func(c *assert.CollectT) { assert.NotContains(c, u.text(c), notice) })
	u.see(t, "etcd clusters")
}

func (u consoleUser) hasFewRights(t *testing.T) {
	u.follow(t, "Policies", "New policy")
	u.create(t, "Name", "look", "Rules", `{"rules": [{"action": "read", "resources": "Etcd"}]}`)
	u.follow(t, "Users", "New user")
	u.click(t, "look")
	u.create(t, "Name", "guest")
	u.follow(t, "Tokens", "New token")
	u.fill(t, "Name", "guest", "User", "guest")
	u.follow(t, "Show the plan", "Apply", "Issue its secret", "Issue its secret")
	token := u.evaluate(t, `document.querySelector("pre").textContent`)
	u.follow(t, "Log out")
	u.fill(t, "Token", token)
	u.follow(t, "Log in", "kv")
	u.look(t, "few-rights")
	shown := u.text(t)
	assert.Contains(t, shown, "leader")
	for _, hidden := range []string{"Grow", "Edit", "More", "Logs", "Replace", "Machines", "Audit log", "VPN"} {
		assert.NotContains(t, shown, hidden)
	}
	u.airlift(t, "token", "revoke", "guest")
	u.see(t, "paste a token")
}
