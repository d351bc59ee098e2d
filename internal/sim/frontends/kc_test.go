package frontends

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// kcReply spells the keys that kc reads, apart from the daemon's own types.
type kcReply struct {
	Stdout      string `json:"stdout"`
	Stderr      string `json:"stderr"`
	RC          *int   `json:"rc"`
	RetryParams *struct {
		Type            string `json:"type"`
		ChangeRequestID string `json:"changeRequestId"`
		ResourceID      string `json:"resourceId"`
		Operation       string `json:"operation"`
	} `json:"retryParams"`
	ReadFile *struct{ Path string } `json:"readFile"`
	Edit     map[string]string      `json:"edit"`
	File     map[string]string      `json:"file"`
	Config   map[string]string      `json:"config"`

	status int
}

// kcClient takes a command's rounds in kc's order: it polls, then reads a file, then edits, and never goes back.
type kcClient struct {
	*site
	token  string
	files  map[string]string
	editor func(content, refusal string) string
}

func (k kcClient) post(body any) kcReply {
	text, err := json.Marshal(body)
	require.NoError(k, err)
	request := httptest.NewRequestWithContext(k.Context(), http.MethodPost, "/api/v1/cli", bytes.NewReader(text))
	request.Header.Set("Authorization", "Bearer "+k.token)
	recorder := httptest.NewRecorder()
	began := time.Now()
	k.ServeTCP(recorder, request)
	assert.Less(k, time.Since(began), time.Minute, "kc gives up after a minute of the simulation's clock")
	reply := kcReply{status: recorder.Code}
	require.NoError(k, json.Unmarshal(recorder.Body.Bytes(), &reply), recorder.Body.String())
	require.NotNil(k, reply.RC, "kc would take this for a success: %s", recorder.Body)
	return reply
}

func (k kcClient) try(args ...string) kcReply {
	const mostRounds = 500
	reply := k.post(map[string]any{"args": args, "retryParams": nil, "editApply": nil})
	for i := 0; reply.RetryParams != nil && *reply.RC == 0; i++ {
		require.Less(k, i, mostRounds)
		time.Sleep(2 * time.Second)
		reply = k.post(map[string]any{"args": args, "retryParams": reply.RetryParams})
	}
	for i := 0; reply.ReadFile != nil; i++ {
		require.Less(k, i, mostRounds)
		reply = k.post(map[string]any{"args": args, "fileContent": k.files[reply.ReadFile.Path]})
	}
	for reply.Edit != nil {
		edit := reply.Edit
		edit["content"] = k.editor(edit["content"], edit["error"])
		delete(edit, "error")
		reply = k.post(map[string]any{"args": args, "editApply": edit})
	}
	return reply
}

func (k kcClient) kc(args ...string) string {
	k.Helper()
	reply := k.try(args...)
	require.Zero(k, *reply.RC, "kc %v: %s", args, reply.Stderr)
	return reply.Stdout
}

func (k kcClient) fails(args ...string) string {
	k.Helper()
	reply := k.try(args...)
	require.NotZero(k, *reply.RC, "kc %v: %s", args, reply.Stdout)
	require.NotEmpty(k, reply.Stderr)
	return reply.Stderr
}

func TestKcHasEachOfItsVerbs(t *testing.T) {
	run(t, 3, func(s *site) {
		k := kcClient{site: s, token: s.adminToken(), files: map[string]string{"kv.yaml": cluster}}
		assert.Contains(s, k.kc("login"), "admin")
		assert.Contains(s, k.kc(), "api-resources")
		assert.Contains(s, k.kc("?"), "api-resources")
		assert.Regexp(s, `open-vpn-user +OpenVpnUser .* vpn-all`, k.kc("api-resources"))

		assert.Equal(s, "Etcd/kv applied\n", k.kc("apply", "--filename", "kv.yaml"))
		assert.Contains(s, k.kc("wait", "etcd", "kv"), "Reconciled")
		assert.Contains(s, k.kc("apply", "-f", "kv.yaml", "-w"), "Etcd/kv applied\n")
		assert.Regexp(s, `kv +Reconciled +3/3`, k.kc("ls", "etcd"))
		assert.Equal(s, s.Get(kv()).Metadata.ID+"\n", k.kc("get", "etcd", "-q"))
		var list struct{ Items []struct{ Kind string } }
		require.NoError(s, json.Unmarshal([]byte(k.kc("get", "network-all", "-o", "json")), &list))
		assert.Equal(s, []struct{ Kind string }{{"Vpc"}, {"VpcSubnet"}}, list.Items)
		for _, alias := range strings.Fields("folder transaction user token policy ssh-private-key vpc subnet fip " +
			"openvpn openvpn-user openvpn-user-settings OpenVpnUser all core-all iam-all vpn-all vpc,subnet") {
			k.kc("get", alias)
		}

		k.editor = func(content, refusal string) string {
			if refusal == "" {
				return strings.Replace(content, "quotaGiB: 2", "quotaGiB: 99", 1)
			}
			assert.Contains(s, refusal, "spec.quotaGiB")
			return strings.Replace(content, "quotaGiB: 99", "quotaGiB: 3", 1)
		}
		assert.Equal(s, "Etcd/kv applied\n", k.kc("edit", "etcd", "kv"))
		assert.Contains(s, k.kc("get", "etcd", "kv", "-o", "yaml"), "quotaGiB: 3")

		assert.Contains(s, k.fails("rm", "etcd", "kv"), "--yes")
		s.allowWipes()
		assert.Contains(s, k.kc("delete", "etcd", "kv", "--yes", "--wait"), "Etcd/kv done")
		assert.Contains(s, k.fails("get", "etcd", "kv"), "kv")

		assert.Equal(s, map[string]string{"action": "use", "profile": "lab"}, k.try("config", "use-context", "lab").Config)
		assert.Equal(s, http.StatusResetContent, k.try("logout").status)
	})
}

func TestKcListsTheDefaultFolderUnlessTold(t *testing.T) {
	run(t, 0, func(s *site) {
		s.Apply("- {kind: Folder, metadata: {name: team}, spec: {}}")
		k := kcClient{site: s, token: s.adminToken(), files: map[string]string{"-": "{kind: Vpc, metadata: {name: far}}"}}
		k.kc("apply", "-f", "-", "-n", "team")
		assert.NotContains(s, k.kc("get", "vpc"), "far")
		assert.NotContains(s, k.kc("get", "vpc", "-n", "team"), "site")
		assert.Regexp(s, `(?s)far.*site`, k.kc("get", "vpc", "-A"))
	})
}

func TestKcReachesNothingOfTheDaemons(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private.yaml")
	require.NoError(t, os.WriteFile(private, []byte("{kind: Vpc, metadata: {name: leaked}}"), 0o600))
	t.Setenv("AIRLIFT_SERVER", "not a server")
	runWithCluster(t, 3, func(s *site) {
		k := kcClient{site: s, token: s.adminToken()}
		assert.Contains(s, k.fails("apply", "-f", private), "is empty")
		assert.NotContains(s, k.kc("get", "vpc"), "leaked")
		for _, command := range []string{"serve", "migrate", "bundle keygen", "get vpc --server " + publicURL} {
			assert.Contains(s, k.fails(strings.Fields(command)...), "unknown")
		}
		k.fails("etcd", "restore", "kv", "--from", private, "--yes")
		k.fails("events", "-f")

		written := filepath.Join(filepath.Dir(private), "support.tar.gz")
		reply := k.try("support-bundle", "--out", written)
		assert.NoFileExists(s, written)
		assert.Equal(s, written, reply.File["destination"], reply.Stderr)
		content, err := base64.StdEncoding.DecodeString(reply.File["content"])
		require.NoError(s, err)
		assert.Equal(s, "application/x-gzip", http.DetectContentType(content))
	})
}

func TestKcHasItsTokensRightsAndNeverFailsSilently(t *testing.T) {
	runWithCluster(t, 3, func(s *site) {
		k := kcClient{site: s, token: s.token("reader", `{"action": "read", "resources": "Etcd"}`)}
		assert.NotContains(s, k.kc("get", "all"), "vm-1 ")
		assert.NotContains(s, k.try("get", "etcd", "-o", "yaml", "--show-secrets").Stdout, s.rootPassword())
		assert.Contains(s, k.fails("delete", "etcd", "kv", "--yes"), "delete")
		assert.Regexp(s, `"name":"reader".*"action":"delete".*"outcome":"refused"`, s.airlift("audit"))
		k.fails("frobnicate")
		assert.NotZero(s, *k.post("no object").RC)
		assert.NotZero(s, *k.post(map[string]any{"retryParams": map[string]string{"operation": "x"}}).RC)

		k.token = "airlift_unknown"
		reply := k.try("login")
		assert.Equal(s, http.StatusUnauthorized, reply.status)
		assert.NotZero(s, *reply.RC)
	})
}
