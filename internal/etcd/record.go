package etcd

import (
	"crypto/rand"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/reconcile"
)

const recordFormat = 1

// peerName is the common name of every peer certificate. etcd demands it of
// peers, so no other certificate of the cluster's CA can pose as a member.
const peerName = "airlift-etcd-peer"

// phase is how far a cluster's bootstrap has come. It never goes back.
type phase int

const (
	// unborn: no member was ever allowed to start.
	unborn phase = iota
	// founding: members may start on empty disks. No client can have written yet.
	founding
	// founded: no member may start on an empty disk ever again.
	founded
)

// record is what must be remembered of a cluster. It is stored encrypted, and
// always before the action that it describes.
type record struct {
	Format int   `json:"format"`
	Phase  phase `json:"phase"`
	// Version is the release that the spec's etcdVersion meant when the cluster was made.
	Version string `json:"version"`
	// Token makes the cluster's ids its own, even on the addresses of an earlier cluster.
	Token     string        `json:"token"`
	ClusterID uint64        `json:"clusterId,string"`
	Authority pki.Authority `json:"authority"`
	// Members is by instance id, in lower case.
	Members map[string]credentials `json:"members"`
}

type credentials struct {
	Server pki.Pair `json:"server"`
	Peer   pki.Pair `json:"peer"`
}

// loadRecord returns the cluster's record, and makes it at the first call.
func (c *Controller) loadRecord(pass *reconcile.Pass, etcdVersion string) (*record, error) {
	rec := &record{}
	err := pass.LoadRecord(rec)
	switch {
	case err != nil || rec.Format == recordFormat:
		return rec, err
	case rec.Format != 0:
		return nil, reconcile.NeedsOperator("the cluster's record has format %d; run the later Airlift that wrote it", rec.Format)
	}
	rec = &record{Format: recordFormat, Token: rand.Text(), Members: map[string]credentials{}}
	if rec.Version, err = resolveVersion(etcdVersion, c.Bundle.Versions(component)); err != nil {
		return nil, reconcile.NeedsOperator("%w", err)
	}
	if rec.Authority, err = pki.NewAuthority("Airlift etcd CA " + pass.Resource.Key()); err != nil {
		return nil, err
	}
	return rec, pass.SaveRecord(rec)
}

// ensureCredentials issues an instance's certificates if it has none.
func (r *record) ensureCredentials(pass *reconcile.Pass, instance, address string) error {
	if _, ok := r.Members[instance]; ok {
		return nil
	}
	// The loopback names are for an operator's SSH tunnel.
	server, err := r.Authority.Issue("airlift-etcd-server", address, "127.0.0.1", "localhost")
	if err != nil {
		return err
	}
	peer, err := r.Authority.Issue(peerName, address)
	if err != nil {
		return err
	}
	r.Members[instance] = credentials{server, peer}
	return pass.SaveRecord(r)
}
