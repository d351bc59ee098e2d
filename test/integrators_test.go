package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/parallel"
)

func TestWhatAControlPlaneDoes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, vm(1), vm(2), vm(3))
	const odd = "{{ 7*7 }} $(id) `id` 'it'\nsecond line"
	s.serve(t, "--listen", "127.0.0.1:8080")
	s.register(t, hosts[0])

	runStages(t, []stage{
		{"curl", func(t *testing.T) {
			out, err := s.try("", "env", "no_proxy=*", "AIRLIFT_SERVER=http://127.0.0.1:8080",
				"AIRLIFT_TOKEN="+s.airlift(t, "token", "create"), "../examples/api/curl.sh")
			require.NoError(t, err)
			assert.Equal(t, "example is Reconciled\nand is gone", out)
		}},
		{"two racing requests, and one Machine", func(t *testing.T) {
			errs := parallel.Each([]string{"one", "two"}, func(name string) error {
				return s.tryApply(fmt.Sprintf("{kind: Transaction, metadata: {name: %s}, spec: "+
					"{deleteResourcesOnTransactionDelete: true, etcds: [%s]}}",
					name, strings.Replace(kv("a", fmt.Sprintf("rootPassword: %q", "secret "+odd)), "name: kv",
						fmt.Sprintf("name: %q", odd+name), 1)))
			})
			winner := "one"
			loser := "two"
			if errs[0] != nil {
				winner, loser = loser, winner
			}
			require.Contains(t, errs, nil)
			require.ErrorContains(t, errors.Join(errs...), "1 needed, 0 free (vm-1 is claimed)")
			cluster := s.get(t, "etcd", odd+winner)
			assert.Equal(t, odd+winner, cluster.Metadata.Name)
			_, err := etcdClient(t, s.Router(""), cluster.Status.CACert, "secret "+odd, hosts[0].IP()).Put(s.ctx, "text",
				"stays text")
			assert.NoError(t, err)

			_, err = s.try("", airliftPath, "delete", "transaction", loser)
			assert.ErrorContains(t, err, "confirm with --yes")
			s.airlift(t, "delete", "transaction", loser, "--yes", "--wait")
			s.airlift(t, "delete", "transaction", winner, "--yes", "--wait")
			assert.Empty(t, s.get(t, "machine", "vm-1").Status.ClaimedBy)
		}},
		{"a hosting command", func(t *testing.T) {
			shelf := t.TempDir()
			require.NoError(t, os.Mkdir(shelf+"/free", 0o700))
			s.restart(t, "--hosting-command", absolute(t, "../examples/hosting/shelf.sh")+" "+shelf+" ops")
			s.submit(t, kv("a"))
			s.await(t, "etcd", "kv", reconciling, "the shelf is empty")
			require.NoError(t, os.WriteFile(filepath.Join(shelf, "free", hosts[1].IP()), nil, 0o600))
			s.await(t, "etcd", "kv", reconciled, "")
			s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
			assert.FileExists(t, filepath.Join(shelf, "to-reinstall", hosts[1].IP()))
		}},
		{"a program on agent and bundle alone", func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "agent")
			built, err := exec.CommandContext(s.ctx, "go", "build", "-o", program, "../examples/agent").CombinedOutput()
			require.NoError(t, err, string(built))
			imports, err := exec.CommandContext(s.ctx, "go", "list", "-deps", "../examples/agent").Output()
			require.NoError(t, err)
			assert.NotContains(t, string(imports), "airlift/internal")
			hostKey, err := hosts[2].HostKey()
			require.NoError(t, err)
			for _, told := range []string{"Changed Write the greeting", "nothing to do"} {
				out, err := s.try("", program, bundlePath, trustPath, s.KeyFile(), hosts[2].SSHAddress(), hostKey, odd)
				require.NoError(t, err)
				assert.Contains(t, out, told)
			}
			assert.Equal(t, odd, s.sh(t, hosts[2], "cat /etc/greeting"))
		}},
	})
}
