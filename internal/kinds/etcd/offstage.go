package etcd

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
)

const (
	toolsComponent = "etcd-tools"
	etcdutl        = "/opt/airlift/current/etcd-tools/bin/etcdutl"
	stageUnit      = "airlift-etcd-restore.service"
	stageClients   = "127.0.0.1:2383"
	stagePeers     = "127.0.0.1:2384"
	// stageTimeout allows for etcd to index a large database.
	stageTimeout = 10 * time.Minute
	// Asked about a transient unit that has gone, systemd logs an error.
	stopStage = "[ ! -e /run/systemd/transient/" + stageUnit + " ] || ! systemctl is-active --quiet " + stageUnit +
		" || systemctl stop --quiet " + stageUnit + "\n"
)

// stageFence keeps a copy of a member from its peers: until its new membership applies, it dials them under the real
// member's id. etcd makes those calls through the proxy of its environment, here its own peer port, which is no
// proxy. That needs nothing of the kernel. systemd's filter is a second fence, where it is enforced.
const stageFence = "--setenv=HTTPS_PROXY=http://" + stagePeers + " --setenv=NO_PROXY= --setenv=no_proxy= " +
	"--property=IPAddressDeny=any --property=IPAddressAllow=localhost"

func (c *cluster) stageDir() string   { return c.dataDir() + "/restored" }
func (c *cluster) uploadFile() string { return c.dataDir() + "/snapshot.db" }

func (c *cluster) clearStageScript() string {
	return stopStage + "rm -rf " + c.stageDir() + " " + c.uploadFile() + "\n"
}

// offStage runs script, and then an etcd on the stage's directory that only loopback can reach. use gets a client that is
// root by its certificate, and so whatever password the data has. A failure of that etcd needs an operator.
func (c *cluster) offStage(ctx context.Context, m *member, script, flags string, use func(*clientv3.Client) error) error {
	script += fmt.Sprintf(`chown -R %[1]s: %[2]s
chmod 700 %[2]s
systemd-run --quiet --collect --unit=%[3]s --uid=%[1]s --property=RuntimeMaxSec=2h %[11]s \
	%[4]s --name %[5]s --data-dir %[2]s %[6]s \
	--listen-client-urls https://%[7]s --advertise-client-urls https://%[7]s --cert-file %[8]s/server.pem --key-file %[8]s/server.pem \
	--client-cert-auth --trusted-ca-file %[8]s/ca.pem --quota-backend-bytes %[9]d \
	--listen-peer-urls https://%[10]s --peer-cert-file %[8]s/peer.pem --peer-key-file %[8]s/peer.pem \
	--peer-client-cert-auth --peer-trusted-ca-file %[8]s/ca.pem
`, account, c.stageDir(), stageUnit, binary, m.id, flags, stageClients, configDir, int64(c.spec.QuotaGiB)<<30, stagePeers, stageFence)
	if err := c.exec(ctx, m, script); err != nil {
		return err
	}
	client, err := c.dial(ctx, m, stageClients, c.asRoot(), "")
	if err != nil {
		return err
	}
	defer client.Close()
	if err := c.awaitStage(ctx, m, client); err != nil {
		return err
	}
	if err := use(client); err != nil {
		return err
	}
	_ = client.Close() // etcd would wait for it
	return c.exec(ctx, m, stopStage)
}

func (c *cluster) awaitStage(ctx context.Context, m *member, client *clientv3.Client) error {
	for deadline := time.Now().Add(stageTimeout); ; {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		_, err := client.Get(attempt, "airlift", clientv3.WithCountOnly())
		<-time.After(pollInterval)
		if cancel(); err == nil || ctx.Err() != nil {
			return err
		}
		state, queryErr := m.host.Query(ctx, hosts.Inline("systemctl show --value -p MainPID "+stageUnit))
		if queryErr != nil {
			return queryErr
		}
		if state == "0\n" || time.Now().After(deadline) {
			journal, _ := m.host.Query(ctx, hosts.Inline(journalOf(stageUnit))) // the failure is told with or without it
			c.pass.Report(resource.Event{Host: m.Machine.Name, Type: resource.EventFailed, Message: "etcd does not run on this data", Output: journal})
			return reconcile.NeedsOperator("etcd %s does not run on this data, and the old cluster was left as it is: %w", c.record.Seats[m.key].Version, err)
		}
	}
}
