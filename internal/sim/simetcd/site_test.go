package simetcd_test

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki/pkitest"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/snapshot"
)

const week = 7 * 24 * time.Hour

func authorityManifest(name string, ca pkitest.CA) string {
	return fmt.Sprintf("- {kind: CertificateAuthority, metadata: {name: %s}, spec: {certificate: %q, privateKey: %q}}",
		name, ca.Chain, ca.Key)
}

// addAuthority returns the root of a new intermediate.
func (s site) addAuthority(name string, options ...pkitest.Option) pkitest.CA {
	root := pkitest.Root(s, name+" root")
	s.Apply("%s", authorityManifest(name, root.Issue(s, name, options...)))
	return root
}

// accepting counts the members that a client accepts which trusts these CAs.
func (s site) accepting(trusted string) (count int) {
	for _, name := range s.machines() {
		s.On(name, func(m *sim.Machine) {
			if s.etcd.Accepts(m, trusted) == nil {
				count++
			}
		})
	}
	return count
}

func (s site) described(id string) snapshot.Info {
	var list etcd.SnapshotList
	s.Call(http.MethodGet, "/snapshots", nil, &list)
	for _, info := range list.Snapshots {
		if info.ID == id {
			return info
		}
	}
	require.FailNow(s, "there is no snapshot "+id)
	return snapshot.Info{}
}

func (s site) awaitNoDrill() {
	s.Await("the drill's files to be gone", func() (gone bool) {
		gone = true
		for _, name := range s.machines() {
			s.On(name, func(m *sim.Machine) { gone = gone && !s.etcd.HasDrill(m) })
		}
		return gone
	})
}

func (s site) refusalOf(text string) string {
	status, reply := s.Request(http.MethodPost, "/apply", s.Manifest(text))
	require.NotEqual(s, http.StatusOK, status)
	return string(reply)
}

func siteCertificatesAndDrills(base *sim.Site) {
	s := inPool(base, 3)
	first := s.addAuthority("first", pkitest.Permitting("10.20.0.0/16", "example.com"))
	second := s.addAuthority("second")
	s.apply("abc", "")
	s.AwaitReconciled(kv())
	own := s.status().CACert

	s.change(3, func() { s.apply("abc", ", certificateAuthorityId: first") })
	assert.Equal(s, 3, s.accepting(first.Certificate))
	assert.Equal(s, own+first.Certificate, s.status().CACert)

	id := s.Operate(kv(), etcd.VerbSnapshot, nil)
	s.change(3, func() {
		// A fault costs a drill its result, and its request says so.
		s.Await("a drill to pass", func() bool {
			s.AwaitReconciled(kv())
			_, failure := s.TryOperation(kv(), etcd.VerbVerify, etcd.VerifyRequest{Snapshot: id})
			require.True(s, failure == "" || s.Fault != sim.NoFault, failure)
			return failure == ""
		})
	})
	require.NotNil(s, s.described(id).Verification)
	assert.Empty(s, s.described(id).Verification.Error)
	s.change(3, func() {
		s.onHostOf("b", s.etcd.LeaveDrill)
		s.awaitNoDrill()
	})

	s.change(3, func() { s.apply("abc", ", certificateAuthorityId: second") })
	assert.Equal(s, 3, s.accepting(second.Certificate))
	s.change(3, func() { s.apply("abc", "") })
	assert.Equal(s, 3, s.accepting(own))
	assert.Equal(s, own, s.status().CACert)
	s.RequireIdle()
}

func TestSiteCAIsNeverTrustedAndRestartsNothing(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		own := s.status().CACert
		s.addAuthority("corp")
		s.apply("abc", ", certificateAuthorityId: corp")
		s.AwaitReconciled(kv())
		s.onHostOf("a", func(m *sim.Machine) { assert.Equal(s, own, s.etcd.Trusted(m)) })
		assert.Zero(s, s.taken(plan.Restart))
		s.RequireIdle()

		// As Terraform sends it, without the field.
		var stored struct{ Resource map[string]any }
		s.Call(http.MethodGet, s.Path(kv()), nil, &stored)
		delete(stored.Resource["spec"].(map[string]any), "certificateAuthorityId")
		s.Call(http.MethodPut, "/etcd", stored.Resource, nil)
		s.AwaitReconciled(kv())
		assert.Zero(s, s.accepting(own))
	})
}

func TestCSRIsSignedAndRenewed(t *testing.T) {
	run(t, 1, "a", func(s site) {
		const blank = "- {kind: CertificateAuthority, metadata: {name: corp}, spec: {}}"
		ref := sim.Ref{Segment: "certificate-authority", Name: "corp"}
		s.Apply(blank)
		s.AwaitCondition(ref, authority.AwaitsCertificate)
		assert.Contains(s, s.refusalOf(manifest("a", ", certificateAuthorityId: corp")), "has no certificate yet")
		var status authority.Status
		s.Status(ref, &status)

		root := pkitest.Root(s, "Example root")
		signed := func(options ...pkitest.Option) string {
			return authorityManifest("corp", root.Sign(s, status.CSR, options...))
		}
		s.Apply("%s", signed(pkitest.Lasting(70*time.Minute)))
		s.Apply(blank)
		s.apply("a", ", certificateAuthorityId: corp")
		s.AwaitReconciled(kv(), ref)
		s.Status(ref, &status)
		assert.Equal(s, status.ExpiresAt, s.status().Instances[0].CertificateExpiresAt)
		s.AwaitCondition(kv(), authority.IssuerExpiring)
		s.AwaitCondition(ref, authority.IssuerExpiring)
		s.RequireIdle()

		// The cluster stays in the daemon's care, on its own CA.
		time.Sleep(10 * time.Minute)
		s.AwaitCondition(kv(), authority.IssuerExpired)
		s.AwaitCondition(ref, authority.IssuerExpired)
		s.AwaitReconciled(kv())
		assert.Equal(s, 1, s.accepting(s.status().CACert))

		assert.Contains(s, s.refusalOf(signed(pkitest.Permitting("10.99.0.0/16"))), `cannot serve Etcd \"kv\"`)
		s.Apply("%s", signed())
		s.AwaitReconciled(kv(), ref)
		assert.Equal(s, 1, s.accepting(root.Certificate))
		assert.Empty(s, s.Get(kv()).Status.Conditions)
	})
}

func TestAuthoritiesThatAreRefused(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, 0)
		root := pkitest.Root(s, "root")
		middle := root.Issue(s, "middle")
		good := middle.Issue(s, "good")
		with := func(chain, key string) pkitest.CA { return pkitest.CA{Chain: chain, Key: key} }
		noSubordinates := func(c *x509.Certificate) { c.MaxPathLenZero = true }
		clientsOnly := func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }
		underNamesake := good.Certificate + middle.Certificate + pkitest.Root(s, "root").Chain
		for refusal, ca := range map[string]pkitest.CA{
			"spec.privateKey: is not the key of the certificate": with(good.Chain, pkitest.Root(s, "other").Key),
			"spec.privateKey: is required with a certificate":    with(good.Chain, ""),
			"spec.privateKey: is not a private key":              with(good.Chain, good.Certificate),
			"may hold only certificates":                         with(good.Chain+good.Key, good.Key),
			"damaged or cut short":                               with(good.Chain[:len(good.Chain)-40], good.Key),
			"which is not in it":                                 with(good.Certificate+root.Certificate, good.Key),
			"has not signed":                                     with(underNamesake, good.Key),
			"no part of the chain":                               with(good.Chain+pkitest.Root(s, "other").Chain, good.Key),
			"is no CA":                                           root.Issue(s, "server", pkitest.Leaf()),
			"is valid only until":                                root.Issue(s, "old", pkitest.Lasting(-time.Hour)),
			"too many intermediate":                              root.Issue(s, "last", noSubordinates).Issue(s, "beyond"),
			"incompatible key usage":                             root.Issue(s, "clients", clientsOnly),
		} {
			reply := s.refusalOf(authorityManifest("corp", ca))
			assert.Contains(s, reply, refusal)
			assert.NotContains(s, reply, "BEGIN")
		}

		pasted := strings.ReplaceAll("Bag Attributes\n"+root.Certificate+good.Certificate+middle.Certificate, "\n", "\r\n  ")
		s.Apply("%s", authorityManifest("pasted", with(pasted, good.Key)))
		s.Apply("%s", authorityManifest("rootless", with(good.Certificate, good.Key)))
		s.AwaitCondition(sim.Ref{Segment: "certificate-authority", Name: "rootless"}, authority.RootMissing)

		s.addAuthority("narrow", pkitest.Permitting("10.20.1.0/25"))
		s.addAuthority("named", pkitest.Permitting("10.20.0.0/16", "example.com"))
		assert.Contains(s, s.refusalOf(manifest("a", ", certificateAuthorityId: narrow")), "cannot certify 10.20.1.0/24")
		assert.Contains(s, s.refusalOf(manifest("a", ", certificateAuthorityId: named, extraSans: [kv.example.org]")),
			"cannot certify kv.example.org")
	})
}

func TestKeyOfAnAuthorityIsInNoReply(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, 0)
		s.addAuthority("given")
		const held = `- kind: Transaction
  metadata: {name: all}
  spec: {certificateAuthorities: [{metadata: {name: made}, spec: {}}]}`
		var replies []string
		ask := func(method, path string, body any) {
			status, reply := s.Request(method, path, body)
			require.Equal(s, http.StatusOK, status, "%s", reply)
			replies = append(replies, string(reply))
		}
		ask(http.MethodPost, "/plan", s.Manifest(held))
		ask(http.MethodPost, "/apply", s.Manifest(held))
		ask(http.MethodGet, "/certificate-authority/get-by-labels", nil)
		ask(http.MethodGet, s.Path(sim.Ref{Segment: "certificate-authority", Name: "given"}), nil)
		ask(http.MethodGet, s.Path(sim.Ref{Segment: "transaction", Name: "all"}), nil)
		assert.Contains(s, replies[len(replies)-1], "CERTIFICATE REQUEST")
		assert.NotContains(s, strings.Join(replies, ""), "PRIVATE KEY")
	})
}

// runForWeeks is for a history that waits long, and so cannot afford the usual resyncs.
func runForWeeks(t *testing.T, spec string, history func(site)) {
	sim.Run(t, func(base *sim.Site) {
		base.Config.Resync = 3 * time.Hour
		base.Config.Lease = 24 * time.Hour
		s := inPool(base, 1)
		s.apply("a", spec)
		s.AwaitReconciled(kv())
		history(s)
	})
}

func TestWeeklyDrill(t *testing.T) {
	runForWeeks(t, ", backup: {interval: 48h}", func(s site) {
		newest := func() snapshot.Info {
			all := s.snapshots(snapshot.Scheduled)
			return s.described(all[len(all)-1])
		}
		time.Sleep(week - 4*time.Hour)
		assert.Nil(s, newest().Verification)

		s.Do(func() { s.etcd.DrillsFail = true })
		time.Sleep(8 * time.Hour)
		failed := newest()
		assert.True(s, failed.Verification.Failed())
		assert.Contains(s, s.AwaitCondition(kv(), plan.DrillFailed).Message, failed.ID)
		assert.True(s, s.Get(kv()).Reconciled())
		var latest etcd.LatestSnapshot
		s.Call(http.MethodPost, s.Path(kv())+"/"+etcd.VerbLatest, nil, &latest)
		assert.Equal(s, s.snapshots(snapshot.Scheduled)[1], latest.Snapshot.ID)
		assert.Len(s, latest.Skipped, 1)

		// The next snapshot does not wait a week.
		s.Do(func() { s.etcd.DrillsFail = false })
		time.Sleep(40 * time.Hour)
		require.NotNil(s, newest().Verification)
		assert.Empty(s, newest().Verification.Error)
		assert.Empty(s, s.Get(kv()).Status.Conditions)
		time.Sleep(50 * time.Hour)
		assert.Nil(s, newest().Verification)
		s.awaitNoDrill()
	})
}

func TestFailedDrillIsNoFaultOfTheCluster(t *testing.T) {
	run(t, 3, "abc", func(s site) {
		good := s.Operate(kv(), etcd.VerbSnapshot, nil)
		damaged := s.Operate(kv(), etcd.VerbSnapshot, nil)
		require.NoError(s, os.Truncate(filepath.Join(s.Config.StateDir, "snapshots", damaged+".age"), 200))
		var latest etcd.LatestSnapshot
		s.Call(http.MethodPost, s.Path(kv())+"/"+etcd.VerbLatest, nil, &latest)
		assert.Equal(s, good, latest.Snapshot.ID)

		_, failure := s.TryOperation(kv(), etcd.VerbVerify, etcd.VerifyRequest{Snapshot: damaged})
		assert.Contains(s, failure, "has failed its restore drill: the snapshot is damaged")
		assert.True(s, s.described(damaged).Verification.Failed())
		s.AwaitReconciled(kv())
		assert.Empty(s, s.Get(kv()).Status.Conditions)

		s.Operate(sim.Ref{Segment: "machine", Name: "vm-1"}, "drain", nil)
		_, failure = s.TryOperation(kv(), etcd.VerbVerify, etcd.VerifyRequest{Snapshot: good})
		assert.Contains(s, failure, "a drill needs a cluster whose members are all healthy")
		assert.Nil(s, s.described(good).Verification)
	})
}
