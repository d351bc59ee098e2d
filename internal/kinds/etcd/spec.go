package etcd

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/backuptarget"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// maxPassword is bcrypt's limit, in bytes; etcd refuses a longer password.
const maxPassword = 72

const maxQuotaGiB = 64

var (
	instanceIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)
	dataDirPattern    = regexp.MustCompile(`^(/\w[\w.-]*)+$`)
	// The unit's sandbox hides some of these, and a release empties the data directory.
	systemDirPattern = regexp.MustCompile(`^/(bin|boot|dev|etc|home|lib\w*|proc|root|run|sbin|sys|tmp|usr|` +
		`opt/airlift|var/tmp|var/lib/airlift-agent)(/|$)` +
		`|^/(mnt|opt|srv|var|var/lib|var/lib/airlift-etcd)$`)
)

// Spec is a cluster.
type Spec struct {
	Tier             string     `json:"tier"`
	EtcdVersion      string     `json:"etcdVersion"`
	VMOfferID        string     `json:"vmOfferId,omitempty"`
	VolumeOfferID    string     `json:"volumeOfferId,omitempty"`
	VolumeSizeGiB    int        `json:"volumeSizeGiB"`
	CreatePublicIPv4 bool       `json:"createPublicIpv4"`
	RootPassword     string     `json:"rootPassword,omitempty"`
	Instances        []Instance `json:"instances"`
	// In a PUT, each of the rest keeps its value if it is absent, and an empty list clears it.
	Addons             []addon.Addon     `json:"addons,omitempty"`
	MachineSelector    map[string]string `json:"machineSelector,omitempty"`
	Backup             *Backup           `json:"backup,omitempty"`
	ClientAuth         string            `json:"clientAuth,omitempty"`
	AllowedClientCIDRs []string          `json:"allowedClientCidrs,omitempty"`
	ExtraSANs          []string          `json:"extraSans,omitempty"`
	QuotaGiB           int               `json:"quotaGiB,omitempty"`
	DataDir            string            `json:"dataDir,omitempty"`
	Tuning             *Tuning           `json:"tuning,omitempty"`
	// An empty text clears each of these three.
	SpreadBy               *string `json:"spreadBy,omitempty"`
	AutoReplaceAfter       *string `json:"autoReplaceAfter,omitempty"`
	CertificateAuthorityID *string `json:"certificateAuthorityId,omitempty"`
}

// The values of ClientAuth.
const (
	AuthPassword    = "password"
	AuthCertificate = "certificate"
)

// Backup is a schedule of snapshots.
type Backup struct {
	Interval string `json:"interval,omitempty"`
	Keep     int    `json:"keep,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	// TargetID keeps its value in a PUT that leaves it out, and an empty text clears it.
	TargetID *string `json:"targetId,omitempty"`
}

// Every is zero for an interval that is not valid.
func (b Backup) Every() time.Duration { return durationOf(b.Interval) }

// CopiesTo implements backuptarget.Source.
func (e *Spec) CopiesTo() (targetID string, keep int) {
	if e.Backup == nil {
		return "", 0
	}
	return textOf(e.Backup.TargetID), e.Backup.Keep
}

// Instance is one member of a cluster.
type Instance struct {
	ID          string `json:"id"`
	VpcSubnetID string `json:"vpcSubnetId"`
	// MachineSelector adds to the cluster's. In a PUT it keeps its value if it is absent.
	MachineSelector map[string]string `json:"machineSelector,omitempty"`
}

// SubnetID implements service.Spec.
func (e *Spec) SubnetID() string { return e.Instances[0].VpcSubnetID }

// WantedAddons implements service.Spec.
func (e *Spec) WantedAddons() []addon.Addon { return e.Addons }

// References implements resource.Spec.
func (e *Spec) References() []resource.Reference {
	var references []resource.Reference
	for i := range e.Instances {
		path := fmt.Sprintf("spec.instances[%d].vpcSubnetId", i)
		references = append(references, resource.Ref(path, network.SubnetKind, &e.Instances[i].VpcSubnetID))
	}
	if e.Backup != nil {
		references = append(references, backuptarget.References("spec.backup.targetId", e.Backup.TargetID)...)
	}
	return append(references, authority.References(e.CertificateAuthorityID)...)
}

// Secrets implements resource.Spec.
func (e *Spec) Secrets() map[string]*string {
	return map[string]*string{"spec.rootPassword": &e.RootPassword}
}

// Validate implements resource.Spec.
func (e *Spec) Validate(p *resource.Problems) {
	service.CheckTier(p, e.Tier)
	if e.VolumeSizeGiB < 0 {
		p.Add("spec.volumeSizeGiB", "cannot be negative")
	}
	if len(e.RootPassword) > maxPassword {
		p.Add("spec.rootPassword", "is longer than the %d bytes that etcd allows", maxPassword)
	} else {
		p.LimitText("spec.rootPassword", e.RootPassword, maxPassword)
	}
	p.CheckLabels("spec.machineSelector", e.MachineSelector)
	addon.Validate(p, e.Addons)
	e.validateOptions(p)
	e.validatePlacement(p)
	e.tuning().validate(p)

	if !slices.Contains([]int{1, 3, 5, 7}, len(e.Instances)) {
		p.Add("spec.instances", "a cluster has 1, 3, 5 or 7 instances, not %d", len(e.Instances))
	}
	first := map[string]int{}
	for i, instance := range e.Instances {
		path := fmt.Sprintf("spec.instances[%d].id", i)
		earlier, repeated := first[resource.Key(instance.ID)]
		switch {
		case instance.ID == "":
			p.Add(path, "is required")
		case !instanceIDPattern.MatchString(instance.ID):
			p.Add(path, "%q must be a ULID or a short name such as node-1: up to 63 letters, digits and - _ .", instance.ID)
		case repeated:
			p.Add(path, "%q repeats the id of instances[%d]; ids must be unique, in any letter case", instance.ID, earlier)
		default:
			first[resource.Key(instance.ID)] = i
		}
	}
}

func (e *Spec) validateOptions(p *resource.Problems) {
	if b := e.Backup; b != nil {
		if b.Interval != "" && b.Every() < time.Second {
			p.Add("spec.backup.interval", "%q is not a time such as 6h or 24h", b.Interval)
		}
		if b.Keep < 0 {
			p.Add("spec.backup.keep", "cannot be negative")
		}
	}
	if auth := strings.ToLower(e.ClientAuth); auth != "" && auth != AuthPassword && auth != AuthCertificate {
		p.Add("spec.clientAuth", "%q is neither %s nor %s", e.ClientAuth, AuthPassword, AuthCertificate)
	}
	p.CheckEach("spec.allowedClientCidrs", e.AllowedClientCIDRs, func(path, text string) {
		p.CheckRange(path, text, 32, "an IPv4 range such as 10.30.0.0/16")
	})
	p.CheckEach("spec.extraSans", e.ExtraSANs, func(path, text string) {
		if _, err := netip.ParseAddr(text); err != nil || strings.Contains(text, "%") {
			p.CheckDomain(path, strings.TrimPrefix(text, "*."))
		}
	})
	if e.QuotaGiB < 0 || e.QuotaGiB > maxQuotaGiB {
		p.Add("spec.quotaGiB", "%d is not from 1 to %d", e.QuotaGiB, maxQuotaGiB)
	}
	if e.DataDir != "" && (!dataDirPattern.MatchString(e.DataDir) || systemDirPattern.MatchString(e.DataDir)) {
		p.Add("spec.dataDir", "%q must be a directory of its own such as /mnt/etcd, "+
			"of letters, digits and - _ . and outside the system's own", e.DataDir)
	}
}
