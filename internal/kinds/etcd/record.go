package etcd

import (
	"crypto/rand"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

const recordFormat = 1

// peerName is the common name of every peer certificate. etcd demands it of
// peers, so no other certificate of the cluster's CA can pose as a member.
const peerName = "airlift-etcd-peer"

// record is what must be remembered of a cluster. It is stored encrypted, and always before the action that it
// describes. Its JSON is a released format, so some names there differ from those in Go.
type record struct {
	Format int        `json:"format"`
	Phase  plan.Phase `json:"phase"`
	// Version is the release that the spec's etcdVersion meant when it was set. Each member moves to it in its turn.
	Version string `json:"version"`
	// Token makes the cluster's ids its own, even on the addresses of an earlier cluster.
	Token     string        `json:"token"`
	ClusterID uint64        `json:"clusterId,string"`
	Authority pki.Authority `json:"authority"`
	// SiteIssuers are those of the CertificateAuthorities whose certificates a host may have.
	SiteIssuers []pki.Anchors `json:"siteIssuers,omitempty"`
	// RotatedFor is the operation that last changed the Authority.
	RotatedFor string `json:"rotatedFor,omitempty"`
	// Password is the one that etcd last took, and NextPassword one that it may have been given since.
	Password     string `json:"password"`
	NextPassword string `json:"nextPassword,omitempty"`

	LastSnapshot  time.Time `json:"lastSnapshot,omitzero"`
	LastScheduled time.Time `json:"lastScheduled,omitzero"`
	// LastDrill is when the weekly restore drill last came to a result.
	LastDrill time.Time `json:"lastDrill,omitzero"`
	// DrillFault is why that snapshot has failed, until one that is as new passes.
	DrillFault string `json:"drillFault,omitempty"`
	// SnapshotBefore is the version before which a snapshot has been taken.
	SnapshotBefore string        `json:"safeguardedFor,omitempty"`
	Restore        restoreRecord `json:"restore,omitzero"`
	// RestoredRevision is where the last restore began. The next one begins beyond it, even from an older snapshot.
	RestoredRevision int64 `json:"restoredRevision,omitempty"`
	CompactedAt      int64 `json:"compactedAt,omitempty"`
	// Diverged is set while the members' data differs and no majority agrees. It names the groups that do.
	Diverged string `json:"diverged,omitempty"`

	GivenBack givenBack `json:"givenBack,omitzero"`

	// Members is by claim id.
	Members map[string]memberRecord `json:"seats"`
}

type memberRecord struct {
	plan.Intent
	// Version is the one to install, and Ran the one that was last seen running.
	Version string `json:"version"`
	Ran     string `json:"ran,omitempty"`
	// Outdated says that the host may lack a change that the record has made.
	Outdated bool `json:"outdated,omitempty"`
	// Offer is the last one of the spec that the VM met.
	Offer offer `json:"offer"`
	// Mount is where the file system that held the data was mounted.
	Mount string `json:"mount,omitempty"`
	// Address is the private one for which the member is set up. An admitted member follows its Machine only in its
	// turn, and FormerAddress then stays until etcd lists the new one.
	Address       string `json:"address,omitempty"`
	FormerAddress string `json:"formerAddress,omitempty"`
	// RebuiltFor is the last operation for which a rebuild was begun.
	RebuiltFor string `json:"rebuiltFor,omitempty"`
	Watch      watch  `json:"watch,omitzero"`
	// IssuedFor is a digest of the names and the CAs for which the certificates were issued.
	IssuedFor string   `json:"issuedFor"`
	Server    pki.Pair `json:"server"`
	Peer      pki.Pair `json:"peer"`
	// SiteServer, if set, is from the CertificateAuthority, and is shown to clients in place of Server.
	SiteServer pki.Pair `json:"siteServer,omitzero"`
}

// restoreRecord follows one restore.
type restoreRecord struct {
	OperationID string `json:"operationId"`
	Checked     bool   `json:"checked,omitempty"`
	Evacuated   bool   `json:"evacuated,omitempty"`
	// Staged is set once the restored member has been verified. From then on the old cluster is given up.
	Staged bool `json:"staged,omitempty"`
	// Seed is that member's key, or until then that of the restore before.
	Seed string `json:"seed,omitempty"`
}

// givenBack lists the Machines that the cluster has found unfit. The pool may call them fit, as it knows
// nothing of the spec's dataDir or addons, so without the list two of them would take turns for ever.
type givenBack struct {
	// RequestID is the request for which the list holds. After the next one each Machine gets another try.
	RequestID string   `json:"requestId"`
	Machines  []string `json:"machines"`
}

// offer is what the spec asks of each VM.
type offer struct {
	VM     string `json:"vm,omitempty"`
	Volume string `json:"volume,omitempty"`
	GiB    int    `json:"gib,omitempty"`
}

func offerOf(spec *Spec) offer {
	return offer{spec.VMOfferID, spec.VolumeOfferID, spec.VolumeSizeGiB}
}

func (o offer) metBy(vm *hosting.VM) bool {
	sameVM := o.VM == "" || o.VM == vm.VMOfferID
	sameVolume := o.Volume == "" || o.Volume == vm.VolumeOfferID
	return sameVM && sameVolume && o.GiB <= vm.VolumeSizeGiB
}

// authorityName differs at each rotation, or a client could not tell which CA has signed.
func authorityName(cluster *resource.Resource) string {
	return "Airlift etcd CA " + cluster.Key() + " " + rand.Text()[:8]
}

// follow makes the record of a cluster that has none yet, and follows the spec's version.
func (r *record) follow(cluster *resource.Resource, offered []string) error {
	spec := cluster.Spec.(*Spec)
	switch r.Format {
	case recordFormat:
	case 0:
		authority, err := pki.NewAuthority(authorityName(cluster))
		if err != nil {
			return err
		}
		*r = record{
			Format:    recordFormat,
			Token:     rand.Text(),
			Authority: authority,
			Password:  spec.RootPassword,
			Members:   map[string]memberRecord{},
		}
	default:
		return service.NewerRecord("the cluster's", r.Format)
	}
	release, err := r.releaseFor(spec.EtcdVersion, offered)
	if err != nil {
		return condition.New(plan.VersionMissing, "%w", err).NeedsOperator()
	}
	if release != r.Version {
		r.Version = release
		r.SnapshotBefore = ""
	}
	return nil
}

// initMember brings a member's part of the record up to date.
func (r *record) initMember(m *member, spec *Spec, site *pki.Issuer) error {
	kept := r.Members[m.key]
	if version := r.versionForJoiners(); !kept.Admitted && kept.Version != version {
		kept.Version = version
		kept.Outdated = true
	}
	kept.Address = m.address
	if offerOf(spec).metBy(m.Machine) {
		kept.Offer = offerOf(spec)
	}
	if err := r.renewCertificates(&kept, m, spec, site); err != nil {
		return err
	}
	r.Members[m.key] = kept
	return nil
}

// versionForJoiners is the oldest in use, since only that is sure to be let in. A joiner is upgraded in its turn.
func (r *record) versionForJoiners() string {
	if r.Phase == plan.New {
		return r.Version
	}
	return r.oldestVersion()
}

// editMember does nothing for a member that has no claim yet.
func (r *record) editMember(m *member, edit func(*memberRecord)) {
	if m.ID == "" {
		return
	}
	kept := r.Members[m.key]
	edit(&kept)
	r.Members[m.key] = kept
}

func (c *cluster) recordMember(m *member, edit func(*memberRecord)) error {
	return c.record.Set(func(r *record) { r.editMember(m, edit) })
}

// recordAndReload is for a change that asks for other files on the hosts.
func (c *cluster) recordAndReload(change func(*record)) error {
	if err := c.record.Set(change); err != nil {
		return err
	}
	return service.ErrReload
}
