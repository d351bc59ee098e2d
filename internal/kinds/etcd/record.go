package etcd

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosting"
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
	// Version is the release that the spec's etcdVersion meant when it was set. Each seat moves to it in its turn.
	Version string `json:"version"`
	// Token makes the cluster's ids its own, even on the addresses of an earlier cluster.
	Token     string        `json:"token"`
	ClusterID uint64        `json:"clusterId,string"`
	Authority pki.Authority `json:"authority"`
	// RotatedFor is the operation that last changed the Authority.
	RotatedFor string `json:"rotatedFor,omitempty"`
	// Password is the one that etcd last took, and NextPassword one that it may have been given since.
	Password     string `json:"password"`
	NextPassword string `json:"nextPassword,omitempty"`

	LastSnapshot  time.Time `json:"lastSnapshot,omitzero"`
	LastScheduled time.Time `json:"lastScheduled,omitzero"`
	// SafeguardedFor is the version before which a snapshot has been taken.
	SafeguardedFor string        `json:"safeguardedFor,omitempty"`
	Restore        restoreRecord `json:"restore,omitzero"`
	// RestoredRevision is where the last restore began. The next one begins beyond it, even from an older snapshot.
	RestoredRevision int64 `json:"restoredRevision,omitempty"`
	// Tidying says that a round of defragmenting has begun.
	Tidying     bool  `json:"tidying,omitempty"`
	CompactedAt int64 `json:"compactedAt,omitempty"`

	GivenBack givenBack `json:"givenBack,omitzero"`

	// Seats is by claim id.
	Seats map[string]seatRecord `json:"seats"`
}

type seatRecord struct {
	commitment
	// Version is the one to install, and Ran the one that was last seen running.
	Version string `json:"version"`
	Ran     string `json:"ran,omitempty"`
	// Outdated says that the host may lack a change that the record has made.
	Outdated bool `json:"outdated,omitempty"`
	// Offer is the last one of the spec that the VM met.
	Offer offer `json:"offer"`
	// Mount is where the file system that held the data was mounted.
	Mount string `json:"mount,omitempty"`
	// IssuedFor is a digest of the names and the CAs for which the certificates were issued.
	IssuedFor string   `json:"issuedFor"`
	Server    pki.Pair `json:"server"`
	Peer      pki.Pair `json:"peer"`
}

// authorityName differs at each rotation, or a client could not tell which CA has signed.
func authorityName(cluster *resource.Resource) string {
	return "Airlift etcd CA " + cluster.Key() + " " + rand.Text()[:8]
}

// complete makes the record of a cluster that has none yet, and follows the spec's version.
func (r *record) complete(cluster *resource.Resource, offered []string) (err error) {
	spec := cluster.Spec.(*Spec)
	switch r.Format {
	case recordFormat:
	case 0:
		*r = record{Format: recordFormat, Token: rand.Text(), Password: spec.RootPassword, Seats: map[string]seatRecord{}}
		if r.Authority, err = pki.NewAuthority(authorityName(cluster)); err != nil {
			return err
		}
	default:
		return reconcile.NeedsOperator("the cluster's record has format %d; run the later Airlift that wrote it", r.Format)
	}
	release, err := r.meaning(spec.EtcdVersion, offered)
	if err != nil {
		return reconcile.NeedsOperator("%w", err)
	}
	if release != r.Version {
		r.Version, r.SafeguardedFor = release, ""
	}
	return nil
}

// equip brings a seat's part of the record up to date. Its certificates are issued anew when they are due, or would differ.
func (r *record) equip(key string, spec *Spec, vm *hosting.VM, public string) (err error) {
	kept := r.Seats[key]
	// A joiner takes the oldest version in use, since only that is sure to be let in. It is upgraded in its turn.
	if version := r.joinersVersion(); !kept.Admitted && kept.Version != version {
		kept.Version, kept.Outdated = version, true
	}
	if offerOf(spec).metBy(vm) {
		kept.Offer = offerOf(spec)
	}
	// The loopback names are for an operator's SSH tunnel, and for a restore.
	names := slices.Concat([]string{vm.PrivateIPv4, "127.0.0.1", "localhost"}, strings.Fields(public), spec.ExtraSANs)
	issuedFor := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, names, r.Authority.Trusted())))
	if now := time.Now(); kept.IssuedFor != issuedFor || pki.Due(kept.Server.Certificate, now) || pki.Due(kept.Peer.Certificate, now) {
		var serverErr, peerErr error
		kept.Server, serverErr = r.Authority.Issue("airlift-etcd-server", names...)
		kept.Peer, peerErr = r.Authority.Issue(peerName, vm.PrivateIPv4)
		kept.IssuedFor, err = issuedFor, errors.Join(serverErr, peerErr)
	}
	r.Seats[key] = kept
	return err
}

func (r *record) joinersVersion() string {
	if r.Phase == unborn {
		return r.Version
	}
	return r.floor()
}
