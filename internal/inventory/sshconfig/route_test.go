package sshconfig

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type localFiles struct{}

func (localFiles) Open(path string) (io.ReadCloser, error)    { return os.Open(path) }
func (localFiles) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (localFiles) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// load writes ~/.ssh/config and other files there, with DIR for that directory.
func load(t *testing.T, text string, others ...string) (Config, error) {
	home := t.TempDir()
	dir := filepath.Join(home, ".ssh")
	require.NoError(t, os.Mkdir(dir, 0o700))
	files := append([]string{"config", text}, others...)
	for i := 0; i < len(files); i += 2 {
		content := strings.ReplaceAll(files[i+1], "DIR", dir)
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(content), 0o600))
	}
	return Load(localFiles{}, filepath.Join(dir, "config"), home)
}

func TestAgreesWithSSH(t *testing.T) {
	config, err := load(t, `
# A comment
Include DIR/*.conf
host=db?   !db9
	HostName = %h.internal   # after a value
	Port 2201
	IdentityFile "~/.ssh/my key"
Host web* "api"
	user web
	Include DIR/inner
	Port 2203
Match host *.internal !originalhost db2
	User matched
Match user web originalhost api
	HostName 10.0.0.9
Match all
	SendEnv LANG LC_*
Host *
	User fallback
	IdentityFile ~/.ssh/default
`,
		"a.conf", "Host db3\r\n  Port 2202\r\n",
		"b.conf", "Host db3\n  Port 9\n  User included\n",
		"inner", "Host web2 db1\n  Port 2204\n")
	require.NoError(t, err)
	for _, host := range []string{"db", "db1", "db2", "db3", "db9", "db10", "web1", "web2", "api", "10.0.0.1"} {
		for _, options := range []string{"", "-l ops -p22", "-o User=ops -o 'HostName other'"} {
			// With -G, ssh prints its settings and connects to nothing.
			out, err := exec.CommandContext(t.Context(), "sh", "-c", "ssh -G -F "+config.path+" "+options+" "+host).Output()
			require.NoError(t, err)
			want := map[string][]string{}
			for line := range strings.Lines(string(out)) {
				keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
				want[keyword] = append(want[keyword], value)
			}
			settings := Settings{Host: host}
			require.NoError(t, settings.AddOptions(options))
			hops, err := config.Route(settings)
			require.NoError(t, err)
			assert.Equal(t,
				fmt.Sprint(want["hostname"][0], " ", want["port"][0], " ", want["user"][0], " ", want["identityfile"]),
				fmt.Sprint(hops[0].Address, " ", hops[0].Port, " ", hops[0].User, " ", hops[0].IdentityFiles),
				"%s %s", options, host)
		}
	}
}

func TestJumps(t *testing.T) {
	config, err := load(t, `
Include jumps
Host inner
	ProxyJump ignored
Host outer
	HostName 203.0.113.1
	User gate
Host behind
	ProxyJump outer
Host loop
	ProxyJump loop
Match originalhost tested exec "test -e /vpn"
	ProxyJump outer
Host direct
	ProxyJump none
Host direct
	ProxyJump outer
`, "jumps", `
Host list
	ProxyJump behind,ssh://me@inner:2222
Host command
	ProxyCommand exec /usr/bin/ssh -qW [%h]:%p outer -p 2200
Host netcat
	ProxyCommand ssh outer "nc %h %p"
Host elsewhere
	ProxyCommand ssh -W other:22 outer
Host socks
	ProxyCommand nc -x proxy:1080 %h %p
Host other-file
	ProxyCommand ssh -F other.cfg -W %h:%p outer
`)
	require.NoError(t, err)
	for host, want := range map[string]string{
		"list":       "gate@203.0.113.1:22 -@behind:22 me@inner:2222 -@list:22",
		"command":    "gate@203.0.113.1:2200 -@command:22",
		"netcat":     "gate@203.0.113.1:22 -@netcat:22",
		"direct":     "-@direct:22",
		"loop":       "it has more than 8 jump hosts",
		"tested":     "its proxyjump depends on the Match at",
		"elsewhere":  "its ProxyCommand is not",
		"socks":      "its ProxyCommand is not",
		"other-file": "ssh is told to read other.cfg",
	} {
		hops, err := config.Route(Settings{Host: host})
		if err != nil {
			assert.ErrorContains(t, err, want)
			continue
		}
		var route []string
		for _, hop := range hops {
			route = append(route, fmt.Sprintf("%s@%s:%d", cmp.Or(hop.User, "-"), hop.Address, hop.Port))
		}
		assert.Equal(t, want, strings.Join(route, " "))
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"Host a\n  User":        "config:2: expected a keyword, a space and a value",
		"IdentityFile my key":   "takes one value",
		"IdentityFile \"my key": "a quote is not closed",
		"Include config":        "one may include itself",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}
