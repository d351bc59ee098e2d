package etcd

import (
	"crypto/rand"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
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
	// founding: the founders may start on empty disks. No client can have written yet.
	founding
	// founded: only a learner may start on an empty disk.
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
	// Seats is by claim id.
	Seats map[string]seatRecord `json:"seats"`
}

type seatRecord struct {
	commitment
	// PublicAddress is the one that Server names.
	PublicAddress string   `json:"publicAddress,omitempty"`
	Server        pki.Pair `json:"server"`
	Peer          pki.Pair `json:"peer"`
}

// complete makes the record of a cluster that has none yet.
func (r *record) complete(cluster *resource.Resource, offered []string) (err error) {
	switch r.Format {
	case recordFormat:
		return nil
	case 0:
	default:
		return reconcile.NeedsOperator("the cluster's record has format %d; run the later Airlift that wrote it", r.Format)
	}
	*r = record{Format: recordFormat, Token: rand.Text(), Seats: map[string]seatRecord{}}
	if r.Version, err = resolveVersion(cluster.Spec.(*resource.Etcd).EtcdVersion, offered); err != nil {
		return reconcile.NeedsOperator("%w", err)
	}
	r.Authority, err = pki.NewAuthority("Airlift etcd CA " + cluster.Key())
	return err
}

// ensureCredentials issues a seat's certificates if it has none for these addresses.
func (r *record) ensureCredentials(key, private, public string) (err error) {
	kept := r.Seats[key]
	if kept.Server.Certificate != "" && kept.PublicAddress == public {
		return nil
	}
	// The loopback names are for an operator's SSH tunnel.
	names := []string{private, "127.0.0.1", "localhost"}
	if kept.PublicAddress = public; public != "" {
		names = append(names, public)
	}
	if kept.Server, err = r.Authority.Issue("airlift-etcd-server", names...); err != nil {
		return err
	}
	if kept.Peer, err = r.Authority.Issue(peerName, private); err != nil {
		return err
	}
	r.Seats[key] = kept
	return nil
}
