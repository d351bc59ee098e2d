package frontends

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/cli/clitest"
	"airlift.example/airlift/internal/cli/kindcmd"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simetcd"
	"airlift.example/airlift/internal/sim/simvpn"
)

const (
	publicURL = "https://airlift.test"
	cluster   = `
- kind: Etcd
  metadata: {name: kv}
  spec: {instances: [{id: a, vpcSubnetId: app}, {id: b, vpcSubnetId: app}, {id: c, vpcSubnetId: app}]}`
	vpnServer = `
- {kind: FloatingIp, metadata: {name: gate}, spec: {address: 203.0.113.10}}
- {kind: OpenVpn, metadata: {name: gate}, spec: {vpcSubnetId: app, floatingIpId: gate}}`
)

func kv() sim.Ref { return sim.Ref{Segment: "etcd", Name: "kv"} }

type site struct {
	*sim.Site
	shell clitest.Shell
	etcd  *simetcd.Program
	vpn   *simvpn.Program
}

// allowWipes tells the simulation that the cluster is about to be deleted on purpose.
func (s *site) allowWipes() { s.Do(func() { s.etcd.Deleting = true }) }

func run(t *testing.T, machines int, history func(*site)) {
	sim.Run(t, func(base *sim.Site) {
		etcd := simetcd.Install(base.World)
		base.Config.Kinds = etcd.Serve(kinds.All())
		vpn := simvpn.Install(base.World)
		base.Config.Listen = "127.0.0.1:0"
		base.Config.PublicURL = publicURL
		base.Start(machines)
		shell := clitest.Shell{Kinds: kinds.All(), Daemon: base, More: []cli.Commands{kindcmd.All}, Files: clitest.Files{}}
		history(&site{Site: base, shell: shell, etcd: etcd, vpn: vpn})
	})
}

// runWithCluster begins with the cluster kv on three of the machines.
func runWithCluster(t *testing.T, machines int, history func(*site)) {
	run(t, machines, func(s *site) {
		s.Apply(cluster)
		s.AwaitReconciled(kv())
		history(s)
	})
}

func (s *site) try(args ...string) clitest.Output { return s.shell.Run(s.Context(), args...) }

// airlift returns the output of a command that must succeed.
func (s *site) airlift(args ...string) string {
	s.Helper()
	out := s.try(args...)
	require.Zero(s, out.Status, "airlift %v: %s", args, out.Stderr)
	return out.Stdout
}

// withInput runs a command with the text as its standard input.
func (s *site) withInput(text string, args ...string) clitest.Output {
	shell := s.shell
	shell.Stdin = text
	return shell.Run(s.Context(), args...)
}

// token returns that of a new user who has the rules.
func (s *site) token(name, rules string) string {
	s.Apply(`
- {kind: AccessPolicy, metadata: {name: %[1]s}, spec: {content: %[2]q}}
- {kind: User, metadata: {name: %[1]s}, spec: {accessPolicyIds: [%[1]s]}}`, name, `{"rules": [`+rules+`]}`)
	return strings.TrimSpace(s.airlift("token", "create", name, "--user", name))
}

func (s *site) adminToken() string { return strings.TrimSpace(s.airlift("token", "create", "root")) }

// as runs commands over TCP.
func (s *site) as(token string) clitest.Shell {
	shell := s.shell
	shell.Daemon = http.HandlerFunc(s.ServeTCP)
	shell.Variables = map[string]string{"AIRLIFT_SERVER": publicURL, "AIRLIFT_TOKEN": token}
	return shell
}

// rootPassword is kv's.
func (s *site) rootPassword() string {
	_, rest, _ := strings.Cut(s.airlift("get", "etcd", "kv", "-o", "json", "--show-secrets"), `"rootPassword": "`)
	password, _, _ := strings.Cut(rest, `"`)
	require.NotEmpty(s, password)
	return password
}
