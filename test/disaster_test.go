package test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/pki/pkitest"
)

const (
	s3Address = "10.20.1.1:9000"

	siteInventory = `
[etcd]  ; reached only through the bastion
vm-[1:3] ansible_user=admin

[etcd:vars]
rack=a
ansible_become_pass=not-for-airlift
`
	siteSSHConfig = `
Host bastion
  HostName 10.20.1.20
  User root
Host vm-1
  HostName 10.20.1.11
Host vm-2
  HostName 10.20.1.12
Host vm-3
  HostName 10.20.1.13
Host vm-*
  ProxyJump bastion
`
)

// company is a site that has an inventory, a CA and places for backups.
type company struct {
	*site
	// bastion is the SFTP server too.
	bastion *lab.Host
	vms     []*lab.Host
	root    pkitest.CA
	// cluster is as it was before the disaster.
	cluster   *object
	s3Target  string
	directory string
}

func TestSiteAndDisaster(t *testing.T) {
	t.Parallel()
	c := &company{site: newSite(t), root: pkitest.Root(t, "Example root")}
	bastion := lab.HostSpec{Name: "bastion", Address: netip.MustParsePrefix("10.20.1.20/24")}
	hosts := c.boot(t, bastion, vm(1), vm(2), vm(3))
	c.bastion, c.vms = hosts[0], hosts[1:]
	c.serveS3(t)
	c.serve(t)
	runStages(t, []stage{
		{"its inventory becomes Machines", c.importsInventory},
		{"its root is all that a client needs", c.signsCertificates},
		{"the CA changes under writes", long(c.changesAuthority)},
		{"its certificates are no client's login", long(c.refusesItsClients)},
		{"each sort of target gets a verified copy", c.copiesSnapshots},
		{"a new provisioner brings the cluster back", c.recovers},
	})
}

func (s *site) writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func authorityManifest(name string, ca pkitest.CA) string {
	return fmt.Sprintf(
		"---\n{kind: CertificateAuthority, metadata: {name: %s}, spec: {certificate: %q, privateKey: %q}}\n",
		name,
		ca.Chain,
		ca.Key,
	)
}

func (c *company) importsInventory(t *testing.T) {
	c.register(t)
	machines := c.airlift(t, "import", "inventory", c.writeFile(t, "hosts.ini", siteInventory), "--subnet", "app",
		"--ssh-config", c.writeFile(t, "ssh_config", siteSSHConfig), "--key", "ops")
	assert.NotContains(t, machines, "not-for-airlift")
	require.NoError(t, c.tryApply(machines))
	assert.Equal(t, "machine/vm-1\nmachine/vm-2\nmachine/vm-3",
		c.airlift(t, "get", "machine", "-l", "group/etcd,rack=a", "-o", "name"))
	assert.Contains(t, c.sh(t, c.vms[0], "journalctl --unit ssh"), "Accepted publickey for admin from "+c.bastion.IP())
}

func (c *company) signsCertificates(t *testing.T) {
	require.NoError(t, c.tryApply(authorityManifest("corp", pkitest.CA{})))
	request, err := c.try(c.airlift(t, "get", "ca", "corp", "-o", "json"), "jq", "-r", ".status.csr")
	require.NoError(t, err)
	signed := c.root.Sign(t, request, pkitest.Permitting(vpcRange, "example.com"))
	require.NoError(t, c.tryApply(authorityManifest("corp", signed)))
	require.NoError(t, c.tryApply(kv("abc", "certificateAuthorityId: corp")))

	trustRoot := "ETCDCTL_CACERT=" + c.writeFile(t, "root.pem", c.root.Certificate)
	for _, host := range c.vms {
		_, err := c.etcdctl(t, trustRoot+" "+only(host.IP()), "put", "greeting", "hello")
		require.NoError(t, err)
	}
	// Not even a certificate with a peer's name and address is a way in, if the company has signed it.
	address := c.vms[1].IP()
	posing := c.root.Issue(t, "airlift-etcd-peer", pkitest.Leaf(address))
	out, err := c.try("", "curl", "--silent", "--show-error", "--insecure", "--cert",
		c.writeFile(t, "posing.pem", posing.Certificate+posing.Key), "https://"+c.vms[0].IP()+":2380/members")
	require.Error(t, err, out)
	assert.Regexp(t, "unknown ca|bad certificate|reset by peer|Broken pipe", err.Error())
}

func (c *company) changesAuthority(t *testing.T) {
	require.NoError(t, c.tryApply(authorityManifest("next", c.root.Issue(t, "Next issuer"))))
	before := c.pids(t, c.vms, etcdUnit)
	traffic := c.startTraffic(t, c.vms)
	for _, name := range []string{"next", "''", "corp"} {
		field := "certificateAuthorityId: " + name
		traffic.awaitWrites(t)
		require.NoError(t, c.tryApply(kv("abc", field)))
		_, err := c.fetch("https://"+c.vms[0].IP()+":2379/health", c.root.Certificate, "")
		assert.Equal(t, strings.HasSuffix(field, "''"), err != nil, "%s: %v", field, err)
	}
	traffic.verify(t)
	assert.Equal(t, before, c.pids(t, c.vms, etcdUnit))
}

func (c *company) refusesItsClients(t *testing.T) {
	require.NoError(t, c.tryApply(machineManifest(c.bastion)+"---\n"+
		etcdManifest("kube", 1, "clientAuth: certificate", "certificateAuthorityId: corp")))
	c.airlift(t, "etcd", "client-cert", "kube", "--out", c.dir)
	read := func(certificate, key string) (string, error) {
		return c.try("", "curl", "--silent", "--show-error", "--fail", "--cacert", c.dir+"/root.pem",
			"--cert", certificate, "--key", key, "--data", `{"key": "YQ=="}`, "https://"+c.bastion.IP()+":2379/v3/kv/range")
	}
	out, err := read(c.dir+"/apiserver-etcd-client.crt", c.dir+"/apiserver-etcd-client.key")
	require.NoError(t, err)
	assert.Contains(t, out, `"revision"`)
	posing := c.root.Issue(t, "root", pkitest.Leaf())
	file := c.writeFile(t, "posing.pem", posing.Certificate+posing.Key)
	out, err = read(file, file)
	assert.Error(t, err, out)

	c.airlift(t, "delete", "etcd", "kube", "--yes", "--wait")
	c.airlift(t, "delete", "machine", c.bastion.Name, "--wait")
}

// serveS3 runs a server in the hub, with a certificate of the company's.
func (c *company) serveS3(t *testing.T) {
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("backups"))
	host, _, _ := strings.Cut(s3Address, ":")
	issued := c.root.Issue(t, "s3", pkitest.Leaf(host))
	certificate, err := tls.X509KeyPair([]byte(issued.Certificate), []byte(issued.Key))
	require.NoError(t, err)
	var listener net.Listener
	require.NoError(t, c.Router("").Enter(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(c.ctx, "tcp", s3Address)
		return err
	}))
	server := &http.Server{Handler: gofakes3.New(backend).Server()}
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		_ = server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}()
}

func (c *company) copiesSnapshots(t *testing.T) {
	target := func(name, spec string) string {
		return fmt.Sprintf("---\n{kind: BackupTarget, metadata: {name: %s}, spec: {%s}}\n", name, spec)
	}
	c.directory = filepath.Join(c.dir, "share")
	require.NoError(t, os.Mkdir(c.directory, 0o700))
	c.sh(t, c.bastion, "install -d -o admin /srv/backups")
	hostKey, err := c.bastion.HostKey()
	require.NoError(t, err)
	c.passwords.Store("the-buckets-secret", true)
	c.s3Target = target("offsite", fmt.Sprintf("state: {}, s3: {endpoint: 'https://%s', bucket: backups, "+
		"accessKeyId: airlift, secretAccessKey: the-buckets-secret, caCert: %q}", s3Address, c.root.Certificate))
	require.NoError(t, c.tryApply(c.s3Target+target("share", "directory: {path: "+c.directory+"}")+
		target("vault", fmt.Sprintf("sftp: {address: %s, user: admin, privateKeyId: ops, hostKey: %q, path: /srv/backups}",
			c.bastion.IP(), hostKey))))

	id := c.airlift(t, "etcd", "snapshot", "kv")
	before := c.pids(t, c.vms, etcdUnit)
	assert.Contains(t, c.airlift(t, "etcd", "snapshots", "verify", id), "is good: etcd started on it")
	assert.Equal(t, before, c.pids(t, c.vms, etcdUnit))
	for _, host := range c.vms {
		assert.Equal(t, "member\n1", c.sh(t, host, "ls /var/lib/airlift-etcd/data; grep -lx etcd /proc/[0-9]*/comm | wc -l"))
	}

	for copies, name := range []string{"share", "vault", "offsite"} {
		require.NoError(t, c.tryApply(kv("abc", "certificateAuthorityId: corp", "backup: {targetId: "+name+"}")))
		c.airlift(t, "wait", "backup-target", name)
		eventually(t, func(check *assert.CollectT) {
			assert.Regexp(check, fmt.Sprintf(` manual +%d +passed$`, copies+1), c.airlift(check, "etcd", "snapshots", "list"))
		})
	}
	c.cluster = c.get(t, "etcd", "kv")
	file := "/snapshots/" + c.cluster.key() + "/" + id + ".age"
	original, err := c.try("", "sh", "-c", "sha256sum <"+c.stateDir()+"/snapshots/"+id+".age")
	require.NoError(t, err)
	assert.Equal(t, original, c.sh(t, c.bastion, "sha256sum </srv/backups"+file))
	assert.FileExists(t, c.directory+file)
	eventually(t, func(check *assert.CollectT) {
		events := c.airlift(check, "events", "backup-target", "offsite")
		assert.Regexp(check, "(?s)copied snapshot "+id+".*backed up the daemon's state", events)
	})
}

// recovers follows docs/backups.md.
func (c *company) recovers(t *testing.T) {
	provisioner := lab.HostSpec{Name: "provisioner", Address: netip.MustParsePrefix("10.20.1.10/24")}
	i := &installation{site: c.site, page: readManualPage(t, "airgap.md")}
	i.provisioner = c.boot(t, provisioner, vm(4), vm(5), vm(6))[0]
	i.carryRelease(t)
	i.carry(t, c.stateDir()+"/secret.key", "/media/safe/secret.key")
	i.carry(t, c.writeFile(t, "offsite.yaml", c.s3Target), "/media/safe/offsite.yaml")

	c.kill(t)
	c.assertNoSecretShows(t)
	require.NoError(t, os.RemoveAll(c.stateDir()))
	c.each(t, c.vms, (*lab.Host).Stop)

	i.follow(t, "Install")
	i.page = readManualPage(t, "backups.md")
	assert.Contains(t, i.follow(t, "Recover the daemon"), "fetched snapshot")
	i.follow(t, "Recover a cluster")

	assert.Regexp(t, `(?m)^kv +Reconciled +3/3`, i.run(t, "airlift get etcd"))
	assert.Equal(t, "machine/vm-4\nmachine/vm-5\nmachine/vm-6", i.run(t, "airlift get machine -o name"))
	i.run(t, `eval "$(airlift etcd env kv)"; cp "$ETCDCTL_CACERT" trusted.pem`)
	assert.Equal(t, strings.TrimSpace(c.cluster.Status.CACert), i.run(t, "cat trusted.pem"))
	client := etcdClient(t, c.Router(""), c.root.Certificate, c.cluster.Spec.RootPassword, "10.20.1.14", "10.20.1.15")
	read, err := client.Get(c.ctx, "greeting")
	require.NoError(t, err)
	require.Len(t, read.Kvs, 1)
	assert.Equal(t, "hello", string(read.Kvs[0].Value))
}
