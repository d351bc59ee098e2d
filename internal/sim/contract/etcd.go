package contract

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/playbooks"
	"airlift.example/airlift/roles"
)

const (
	dataDir  = "/var/lib/airlift-etcd/data"
	bump     = 1_000_000
	waitTime = time.Minute
)

// etcdTest goes through the life of a cluster of one.
type etcdTest struct {
	hostTest
	dialer    etcd.Dialer
	authority pki.Authority
	server    pki.Pair
	version   string
}

// Etcd tests an etcd.Dialer, and the role and the scripts of the kind.
func Etcd(t *testing.T, subject Subject, dialer etcd.Dialer) {
	content, err := agent.NewContent(playbooks.Files(), roles.Files())
	require.NoError(t, err)
	h := hostTest{T: t, Subject: subject, ctx: t.Context(), host: subject.Connect(), content: content}
	h.owner = agent.Owner{Installation: "site", Resource: "kv", Generation: 1, Epoch: 1}
	e := etcdTest{hostTest: h, dialer: dialer, version: subject.Bundle.DefaultVersion("etcd")}
	e.authority, err = pki.NewAuthority("contract")
	require.NoError(t, err)
	e.server, err = e.authority.Issue("peer", e.Address, "127.0.0.1")
	require.NoError(t, err)

	e.bootstrap()
	e.logins()
	e.membership()
	e.maintenance()
	e.drain()
	e.copyOfASurvivor()
	e.restore()
}

func (e etcdTest) converge(quotaGiB int) {
	vars := map[string]any{
		"airlift_private_address": e.Address, "airlift_vpc_range": "10.20.0.0/16",
		"etcd_public": false, "etcd_public_address": "", "etcd_http_port": 2379, "etcd_outsiders": []string{},
		"etcd_client_certificates": false, "etcd_quota_gib": quotaGiB, "etcd_data_dir": dataDir, "etcd_name": "a",
		"etcd_ca_certificate": e.authority.Trusted(), "etcd_peer_name": "peer",
		"etcd_server_pem": e.server.PEM(), "etcd_peer_pem": e.server.PEM(),
		"etcd_version": e.version, "etcd_heartbeat_ms": 100, "etcd_election_ms": 1000,
		"etcd_history_retention": "1h", "etcd_max_request_bytes": 1 << 20,
		"host_firewall_openings": []hosts.Opening{}, "airlift_addons": []string{},
	}
	layers := []agent.LayerRef{{Name: "etcd", Version: e.version}}
	run := agent.Run{Bundle: e.Bundle, Content: e.content, Playbook: "etcd.yml", Vars: vars, Layers: layers}
	require.NoError(e, e.host.Converge(e.ctx, e.owner, run))
}

func (e etcdTest) peerURL() string { return "https://" + e.Address + ":2380" }

// exec gives a script all the inputs that any has.
func (e etcdTest) exec(name string, more hosts.Vars) string {
	vars := hosts.Vars{
		"data": dataDir, "token": name, "initial_cluster": "a=" + e.peerURL(), "peers": "", "member_name": "a",
		"stage_pem":   e.server.PEM(),
		"quota_bytes": "1000000000", "peer_url": e.peerURL(), "bump": strconv.Itoa(bump), "aside": "member.before",
		"program": etcd.Scripts().Source("commit_index.py"),
	}
	maps.Copy(vars, more)
	output, err := e.host.Exec(e.ctx, e.owner, etcd.Scripts().Script(name, vars))
	require.NoError(e, err, name)
	return output
}

// requireFacts takes all that are to hold, of those that the planner reads.
func (e etcdTest) requireFacts(want string) {
	e.Helper()
	facts := service.ParseFacts(e.exec("probe", nil))
	var holding []string
	for fact := range strings.FieldsSeq("data running stale open staged occupied frozen misowned") {
		if facts.Has(fact) {
			holding = append(holding, fact)
		}
	}
	require.Equal(e, want, strings.Join(holding, " "))
}

func (e etcdTest) endpoint() etcd.Endpoint {
	return etcd.Endpoint{Via: e.host, Address: e.Address + ":2379", TLS: e.authority.Trust()}
}

func (e etcdTest) await(try func(context.Context) error) {
	e.Helper()
	for deadline := time.Now().Add(waitTime); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(e.ctx, 2*time.Second)
		err := try(ctx)
		cancel()
		if err == nil || time.Now().After(deadline) {
			require.NoError(e, err)
			return
		}
	}
}

func (e etcdTest) awaitHealth() {
	e.await(func(ctx context.Context) error { return e.dialer.Health(ctx, e.endpoint()) })
}

func (e etcdTest) dial(endpoint etcd.Endpoint, password string) etcd.Client {
	client, err := e.dialer.Dial(e.ctx, endpoint, password)
	require.NoError(e, err)
	return client
}

// dialStage is root by its certificate, and returns the data's revision too.
func (e etcdTest) dialStage() (client etcd.Client, revision int64) {
	pair, err := e.authority.Issue("root")
	require.NoError(e, err)
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	require.NoError(e, err)
	stage := etcd.Endpoint{Via: e.host, Address: "127.0.0.1:2383", TLS: e.authority.Trust()}
	stage.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &certificate, nil
	}
	client = e.dial(stage, "")
	e.await(func(ctx context.Context) (err error) {
		revision, err = client.Revision(ctx)
		return err
	})
	return client, revision
}

func (e etcdTest) members(client etcd.Client) etcd.MemberList {
	list, err := client.Members(e.ctx)
	require.NoError(e, err)
	return list
}

func (e etcdTest) bootstrap() {
	e.requireFacts("")
	e.converge(2)
	e.exec("start", nil)
	e.requireFacts("") // it does not start on an empty directory
	assert.Error(e, e.dialer.Health(e.ctx, e.endpoint()))

	e.exec("bootstrap", nil)
	e.awaitHealth()
	e.requireFacts("data running")
	versions, err := e.dialer.Examine(e.ctx, e.endpoint())
	assert.NoError(e, err)
	assert.Equal(e, e.version, versions.Server)
	required, err := e.dialer.RequiresCertificate(e.ctx, e.endpoint())
	assert.NoError(e, err)
	assert.False(e, required)
}

func (e etcdTest) logins() {
	client := e.dial(e.endpoint(), "first")
	defer client.Close()
	enabled, err := client.AuthEnabled(e.ctx)
	require.NoError(e, err)
	assert.False(e, enabled)
	require.NoError(e, client.EnableAuth(e.ctx, "first"))

	anonymous := e.dial(e.endpoint(), "")
	defer anonymous.Close()
	_, err = anonymous.Revision(e.ctx)
	assert.ErrorIs(e, err, rpctypes.ErrUserEmpty)

	root := e.dial(e.endpoint(), "first")
	defer root.Close()
	require.NoError(e, root.SetRootPassword(e.ctx, "second"))
	_, err = e.dialer.Dial(e.ctx, e.endpoint(), "first")
	assert.ErrorIs(e, err, rpctypes.ErrAuthFailed)

	e.exec("open", nil)
	e.requireFacts("data running open")
}

func (e etcdTest) membership() {
	client := e.dial(e.endpoint(), "second")
	defer client.Close()
	own := e.members(client).Members[0]
	assert.Equal(e, etcd.ListedMember{ID: own.ID, Name: "a", PeerURLs: []string{e.peerURL()}}, own)
	assert.ErrorIs(e, client.Promote(e.ctx, own.ID), rpctypes.ErrMemberNotLearner)
	assert.ErrorIs(e, client.Remove(e.ctx, own.ID), rpctypes.ErrMemberNotEnoughStarted)

	// The learner's port is one of the host's own, on which nothing listens.
	learnerURL := "https://" + e.Address + ":2390"
	require.NoError(e, client.AddLearner(e.ctx, learnerURL))
	assert.ErrorIs(e, client.AddLearner(e.ctx, "https://"+e.Address+":2391"), rpctypes.ErrTooManyLearners)
	var learner etcd.ListedMember
	for _, m := range e.members(client).Members {
		if m.ID != own.ID {
			learner = m
		}
	}
	assert.Equal(e, etcd.ListedMember{ID: learner.ID, PeerURLs: []string{learnerURL}, IsLearner: true}, learner)
	assert.ErrorIs(e, client.Promote(e.ctx, learner.ID), rpctypes.ErrMemberLearnerNotReady)
	assert.ErrorIs(e, client.MoveLeader(e.ctx, learner.ID), rpctypes.ErrBadLeaderTransferee)
	require.NoError(e, client.Remove(e.ctx, learner.ID))
	assert.ErrorIs(e, client.Remove(e.ctx, learner.ID), rpctypes.ErrMemberNotFound)
	e.exec("write_peers", hosts.Vars{"member_id": strconv.FormatUint(own.ID, 16)})
}

func (e etcdTest) maintenance() {
	e.converge(3)
	e.requireFacts("data running stale open")
	e.exec("restart", nil)
	e.awaitHealth()
	e.requireFacts("data running open")

	client := e.dial(e.endpoint(), "second")
	defer client.Close()
	status, err := client.Status(e.ctx)
	require.NoError(e, err)
	assert.Equal(e, e.members(client).Members[0].ID, status.LeaderID)
	assert.Empty(e, status.Errors)
	assert.NoError(e, client.Compact(e.ctx, status.Revision))
	assert.NoError(e, client.Compact(e.ctx, status.Revision), "it can be repeated")
	assert.ErrorIs(e, client.Compact(e.ctx, status.Revision+bump), rpctypes.ErrFutureRev)
	assert.NoError(e, client.Defragment(e.ctx))
	assert.NoError(e, client.ClearAlarm(e.ctx, etcd.AlarmNoSpace))
	hash, err := client.Hash(e.ctx, 0)
	require.NoError(e, err)
	assert.Equal(e, hash.Revision, hash.CompactRevision, "it is read anew, and is not the one from the compaction")

	metrics := e.endpoint()
	metrics.Address = e.Address + ":2381"
	told, err := e.dialer.Metrics(e.ctx, metrics)
	require.NoError(e, err)
	assert.True(e, told.HasLeader)
	assert.Positive(e, told.DBSizeInUse)
	assert.GreaterOrEqual(e, told.DBSize, told.DBSizeInUse)
	assert.Positive(e, told.AppliedIndex)
	assert.Greater(e, told.Fsyncs.All, told.Fsyncs.Slow)
}

func (e etcdTest) drain() {
	before := service.ParseFacts(e.exec("probe", nil))
	e.exec("drain", nil)
	e.requireFacts("data open")
	assert.Equal(e, "disabled", service.ParseFacts(e.exec("probe", nil)).Text("UnitFileState"))
	e.exec("undrain", nil)
	e.exec("start", nil)
	e.awaitHealth()
	after := service.ParseFacts(e.exec("probe", nil))
	assert.Equal(e, "enabled", after.Text("UnitFileState"))
	assert.NotEqual(e, before.Text("InvocationID"), after.Text("InvocationID"))
	assert.Equal(e, before.Text("boot"), after.Text("boot"))
}

func (e etcdTest) copyOfASurvivor() {
	assert.Regexp(e, `^[1-9]\d*\n$`, e.exec("commit_index", nil))
	e.exec("stage_copy", nil)
	client, _ := e.dialStage()
	assert.NotEqual(e, "0\n", e.exec("stage_pid", nil))
	assert.NoError(e, client.Close())
	e.awaitHealth()
	e.requireFacts("data running open staged")
	e.exec("clear_stage", nil)
	assert.Equal(e, "0\n", e.exec("stage_pid", nil))
	e.requireFacts("data running open")
}

func (e etcdTest) restore() {
	old := e.dial(e.endpoint(), "second")
	oldID := e.members(old).ClusterID
	streamed, err := old.Snapshot(e.ctx)
	require.NoError(e, err)
	require.NoError(e, e.host.Upload(e.ctx, dataDir+"/snapshot-1.db", streamed))
	_ = streamed.Close()
	_ = old.Close()
	tools, err := e.host.Push(e.ctx, e.owner, e.Bundle, agent.LayerRef{Name: "etcd-tools", Version: e.version})
	require.NoError(e, err)
	vars := hosts.Vars{
		"data": dataDir, "tools": tools, "endpoint": "https://" + e.Address + ":2379", "password": "second",
		"authorities": e.authority.Trusted(),
	}
	var sent bytes.Buffer
	require.NoError(e, e.host.QueryTo(e.ctx, etcd.Scripts().Script("send_snapshot", vars), &sent))
	_, announced, _ := strings.Cut(sent.String(), "sending ")
	size, file, _ := strings.Cut(announced, "\n")
	require.Equal(e, size, strconv.Itoa(len(file)))
	require.NoError(e, e.host.Upload(e.ctx, dataDir+"/snapshot-2.db", strings.NewReader(file)))

	var saved struct{ Revision int64 }
	for _, name := range []string{"snapshot-1.db", "snapshot-2.db"} {
		vars["upload"] = dataDir + "/" + name
		told := e.exec("snapshot_status", vars)
		require.NoError(e, json.Unmarshal([]byte(told[max(0, strings.Index(told, "{")):]), &saved), told)
	}

	e.exec("stage_snapshot", vars)
	staged, revision := e.dialStage()
	assert.GreaterOrEqual(e, revision, saved.Revision+bump)
	require.NoError(e, staged.EnableAuth(e.ctx, "third"))
	_ = staged.Close()
	e.exec("stop_stage", nil)
	e.requireFacts("data running open staged")

	e.exec("stop_old_member", nil)
	e.requireFacts("staged occupied")
	e.exec("start_restored", nil)
	e.awaitHealth()
	e.requireFacts("data running")
	restored := e.dial(e.endpoint(), "third")
	defer restored.Close()
	assert.NotEqual(e, oldID, e.members(restored).ClusterID)
}
