package toy

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli/clitest"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/sim"
)

// board models the role on the simulated hosts: the text that each shows.
type board map[string]any

func (board) Name() string                                   { return "motd" }
func (board) Run(*sim.Machine, hosts.Script) (string, error) { return "", nil }
func (b board) Release(m *sim.Machine)                       { delete(b, m.Name) }
func (b board) Wipe(m *sim.Machine)                          { delete(b, m.Name) }
func (board) MayWipe(*sim.Machine) bool                      { return true }
func (board) Check() error                                   { return nil }

func (b board) Converge(m *sim.Machine, run agent.Run) error {
	b[m.Name] = run.Vars["motd_text"]
	return nil
}

const manifest = `- kind: Motd
  metadata: {name: hello}
  spec: {vpcSubnetId: app, text: %s, addons: [{name: node_exporter, version: 1.12.1}]}`

func hello() sim.Ref { return sim.Ref{Segment: "motd", Name: "hello"} }

// start returns a function that tells what vm-1 shows.
func start(s *sim.Site) func() any {
	s.Config.Kinds = kinds.All(Motds()) // the one line
	s.Config.Playbooks = os.DirFS("testdata/playbooks")
	shown := board{}
	s.Install(shown)
	s.Start(1)
	return func() (text any) {
		s.Do(func() { text = shown["vm-1"] })
		return text
	}
}

func get(s *sim.Site, path string) string {
	status, body := s.Request(http.MethodGet, path, nil)
	require.Equal(s, http.StatusOK, status, "%s", body)
	return string(body)
}

func TestNewServiceGetsAllThatIsGeneric(t *testing.T) {
	sim.Run(t, func(s *sim.Site) {
		shown := start(s)
		for _, part := range []string{`/motd/{id}/pause"`, `"shownOn"`, `"text"`} {
			assert.Contains(s, get(s, "/openapi.json"), part)
		}
		assert.Contains(s, get(s, "/internal/transaction-spec"), `"motds"`)
		var check machine.Check
		s.Call(http.MethodPost, s.Path(sim.Ref{Segment: "machine", Name: "vm-1"})+"/check", nil, &check)
		assert.Contains(s, check.Services, machine.ServiceCheck{Kind: "Motd"})

		plan := s.Plan(manifest, "welcome")
		assert.Equal(s, []api.Claim{{Machine: "vm-1", PrivateIPv4: "10.20.1.11"}}, plan.Claims)
		assert.Equal(s, []string{"preparing vm-1 (10.20.1.11)"}, plan.Steps)
		assert.Nil(s, shown())

		s.Apply(manifest, "welcome")
		s.AwaitReconciled(hello())
		assert.Equal(s, "welcome", shown())
		assert.Contains(s, get(s, "/targets"), "10.20.1.11:9100")
		assert.Regexp(s, `airlift_service_reconciled\{.*kind="Motd".*\} 1`, get(s, "/metrics"))

		s.Operate(hello(), "pause", nil)
		s.Apply(manifest, "goodbye")
		s.RequireIdle()
		s.Operate(hello(), "resume", nil)
		s.AwaitReconciled(hello())
		assert.Equal(s, "goodbye", shown())
	})
}

func TestGenericCommandsKnowANewService(t *testing.T) {
	sim.Run(t, func(s *sim.Site) {
		shown := start(s)
		s.Apply(manifest, "welcome")
		s.AwaitReconciled(hello())
		shell := clitest.Shell{Kinds: s.Config.Kinds, Daemon: s}

		assert.Regexp(s, `STATE .*HOSTS.*\nhello +Reconciled +vm-1`, shell.Run(s.Context(), "get", "motds").Stdout)
		assert.Regexp(s, `vm-1 +10.20.1.11`, shell.Run(s.Context(), "describe", "motd", "hello").Stdout)

		refused := shell.Run(s.Context(), "delete", "motd", "hello")
		assert.Contains(s, refused.Stderr, `this destroys all data of Motd "hello" on vm-1 (10.20.1.11); confirm with --yes`)
		s.RequireIdle()
		assert.Equal(s, "welcome", shown())

		assert.Zero(s, shell.Run(s.Context(), "delete", "motd", "hello", "--yes").Status)
		s.RequireBare()
	})
}

func TestNewServiceSurvivesFaults(t *testing.T) {
	sim.Coverage{}.Histories(t, func(s *sim.Site) {
		shown := start(s)
		s.UnderFaults(func() {
			s.Apply(manifest, "welcome")
			s.AwaitReconciled(hello())
		})
		s.AwaitReconciled(hello())
		require.Equal(s, "welcome", shown())
		s.UnderFaults(func() { s.Delete(hello()) })
		s.RequireBare()
	})
}

func TestNewServiceGetsPagesInTheConsole(t *testing.T) {
	sim.Run(t, func(s *sim.Site) {
		s.Config.Listen = "127.0.0.1:0"
		s.Config.PublicURL = "http://airlift.test"
		shown := start(s)
		cookies, err := cookiejar.New(nil)
		require.NoError(s, err)
		transport, err := client.InProcess(http.HandlerFunc(s.ServeTCP))("")
		require.NoError(s, err)
		visit := func(method, path, form string) string {
			request, err := http.NewRequestWithContext(s.Context(), method, s.Config.PublicURL+path, strings.NewReader(form))
			require.NoError(s, err)
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			response, err := (&http.Client{Jar: cookies, Transport: transport}).Do(request)
			require.NoError(s, err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			require.NoError(s, err)
			require.Equal(s, http.StatusOK, response.StatusCode, "%s", page)
			return string(page)
		}
		var link api.ConsoleLink
		s.Call(http.MethodPost, "/console-link", nil, &link)
		assert.Contains(s, visit(http.MethodPost, "/login", strings.TrimPrefix(link.Path, "/login?")), `href="/r/motd"`)
		assert.Regexp(s, `(?s)name="spec.vpcSubnetId".*<option value="app"`, visit(http.MethodGet, "/r/motd/new", ""))

		visit(http.MethodPost, "/r/motd/new", "do=apply&metadata.name=hello&spec.vpcSubnetId=app&spec.text=welcome")
		s.AwaitReconciled(hello())
		assert.Equal(s, "welcome", shown())
		assert.Contains(s, visit(http.MethodGet, "/r/motd", ""), ">hello</a>")
		assert.Contains(s, visit(http.MethodGet, "/r"+s.Path(hello()), ""), "/do/pause")
		assert.Contains(s, visit(http.MethodGet, "/r"+s.Path(hello())+"/edit", ""), `value="welcome"`)
		assert.Contains(s, visit(http.MethodGet, "/r"+s.Path(hello())+"/do/delete", ""), "Type the name hello")
	})
}
