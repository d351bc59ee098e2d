package openvpn

import (
	"crypto/rand"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

const recordFormat = 1

// record is the home of a server's PKI. It is stored encrypted, and the host has only copies.
type record struct {
	Format    int           `json:"format"`
	Authority pki.Authority `json:"authority"`
	// Index is easy-rsa's index.txt.
	Index string `json:"index"`
	CRL   string `json:"crl"`
	// TLSCrypt is in every profile, so it never changes.
	TLSCrypt     string   `json:"tlsCrypt"`
	Server       pki.Pair `json:"server"`
	Links        pki.Pair `json:"links"`
	LinksAddress string   `json:"linksAddress"`
	// SiteLinks, if set, is from the CertificateAuthority, and is served in place of Links.
	SiteLinks pki.Pair `json:"siteLinks,omitzero"`
	// Users is by id. An entry outlives its user until its certificates are revoked.
	Users      map[string]*userRecord `json:"users"`
	LastNumber int                    `json:"lastNumber"`
	Attachment attachment             `json:"attachment"`
	GivenBack  givenBack              `json:"givenBack,omitzero"`
	// PrivateAddress is the one for which the host was last seen to be set up.
	PrivateAddress string `json:"privateAddress,omitempty"`
}

// givenBack holds the Machines that turned out unfit, so that the server does not go back and forth between two.
// A new request tries them again.
type givenBack struct {
	RequestID  string   `json:"requestId"`
	MachineIDs []string `json:"machineIds"`
}

type userRecord struct {
	pki.Pair
	// Former holds the certificates from before a renewal, which are good until they expire.
	Former  []string `json:"former,omitempty"`
	Revoked bool     `json:"revoked,omitempty"`
	// Number is the user's place in the tunnel's range, or 0 for none.
	Number int `json:"number,omitempty"`
}

// attachment is a floating IP that the hosting command was asked to route to a VM.
type attachment struct {
	FloatingID string `json:"floatingId,omitempty"`
	ClaimID    string `json:"claimId,omitempty"`
	Done       bool   `json:"done,omitempty"`
}

func (u *userRecord) certificates() []string {
	if u.Certificate == "" {
		return nil
	}
	return append(slices.Clone(u.Former), u.Certificate)
}

// initialize makes the record of a server that has none yet.
func (r *record) initialize(server *resource.Resource) (err error) {
	switch r.Format {
	case recordFormat:
		return nil
	case 0:
	default:
		return service.NewerRecord("the server's", r.Format)
	}
	*r = record{Format: recordFormat, TLSCrypt: newStaticKey(), Users: map[string]*userRecord{}}
	r.Authority, err = pki.NewAuthority("Airlift VPN CA " + server.Key())
	return err
}

func newStaticKey() string {
	key := make([]byte, 256)
	_, _ = rand.Read(key) // it never fails
	text := "-----BEGIN OpenVPN Static key V1-----\n"
	for line := range slices.Chunk(key, 16) {
		text += hex.EncodeToString(line) + "\n"
	}
	return text + "-----END OpenVPN Static key V1-----\n"
}

// enroll gives each user an entry and, while there are any, a number from first to last. Numbers go round,
// so that a new user does not inherit the open flows of one who has just left.
func (r *record) enroll(users []*resource.Resource, first, last int) {
	listed := map[string]bool{}
	for _, user := range users {
		listed[user.Key()] = true
		if r.Users[user.Key()] == nil {
			r.Users[user.Key()] = &userRecord{}
		}
	}
	maps.DeleteFunc(r.Users, func(id string, u *userRecord) bool { return !listed[id] && u.Certificate == "" })

	taken := map[int]bool{}
	for _, u := range r.Users {
		if u.Number > last {
			u.Number = 0
		} else if u.Number != 0 {
			taken[u.Number] = true
		}
	}
	for _, user := range users {
		u := r.Users[user.Key()]
		full := len(taken) > last-first
		if u.Number == 0 && !user.Deleting() && !full {
			u.Number = r.nextNumber(taken, first, last)
			taken[u.Number] = true
		}
	}
}

// nextNumber needs one to be free.
func (r *record) nextNumber(taken map[int]bool, first, last int) int {
	for {
		r.LastNumber++
		if r.LastNumber < first || r.LastNumber > last {
			r.LastNumber = first
		}
		if !taken[r.LastNumber] {
			return r.LastNumber
		}
	}
}

// pkiWork is what easy-rsa has to do. issue and revoke hold users' ids.
type pkiWork struct {
	server, links, crl bool
	issue, revoke      []string
}

func (r *record) workFor(users []*resource.Resource, publicAddress string, now time.Time) pkiWork {
	work := pkiWork{
		server: pki.Due(r.Server.Certificate, now),
		links:  publicAddress != "" && (r.LinksAddress != publicAddress || pki.Due(r.Links.Certificate, now)),
		crl:    pki.Due(r.CRL, now),
	}
	staying := map[string]bool{}
	for _, user := range users {
		if user.Deleting() {
			continue
		}
		staying[user.Key()] = true
		if pki.Due(r.Users[user.Key()].Certificate, now) {
			work.issue = append(work.issue, user.Key())
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.Users)) {
		if !staying[id] && r.Users[id].Certificate != "" {
			work.revoke = append(work.revoke, id)
		}
	}
	return work
}

func (w pkiWork) issues() bool { return w.server || w.links || w.crl || len(w.issue) > 0 }

func (w pkiWork) String() string {
	var parts []string
	if w.server || w.links {
		parts = append(parts, "the server's certificates")
	}
	if w.crl {
		parts = append(parts, "the CRL")
	}
	if len(w.issue) > 0 {
		parts = append(parts, "certificates for "+users(len(w.issue)))
	}
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	last := len(parts) - 1
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}
