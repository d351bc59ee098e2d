package openvpn

import (
	"crypto/rand"
	"encoding/hex"
	"slices"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

const recordFormat = 1

// record is the home of a server's PKI. It is stored encrypted.
type record struct {
	Format    int              `json:"format"`
	Authority pki.Authority    `json:"authority"`
	Revoked   []pki.Revocation `json:"revoked,omitempty"`
	CRL       string           `json:"crl"`
	// TLSCrypt is in every profile, so it never changes.
	TLSCrypt string `json:"tlsCrypt"`
	// ServerKeys is by the id of a host's claim.
	ServerKeys map[string]serverKey `json:"serverKeys,omitempty"`
	Links      pki.Pair             `json:"links"`
	// LinksAddress is what Links is for: the public address and, after a space, any host name.
	LinksAddress string `json:"linksAddress"`
	// SiteLinks, if set, is from the CertificateAuthority, and is served in place of Links.
	SiteLinks pki.Pair `json:"siteLinks,omitzero"`
	// Users is by id. An entry outlives its user until its certificates are revoked.
	Users      map[string]*userRecord `json:"users"`
	LastNumber int                    `json:"lastNumber"`
	Attachment attachment             `json:"attachment"`
	GivenBack  givenBack              `json:"givenBack,omitzero"`
	// PrivateAddress is the one for which the host was last seen to be set up.
	PrivateAddress string `json:"privateAddress,omitempty"`
	// MarksProfiles is set once a host's keeper has been seen to know profileMark.
	MarksProfiles bool            `json:"marksProfiles,omitempty"`
	Packages      waitingPackages `json:"packages,omitzero"`

	// These two are from when easy-rsa did the signing. takeOverFromEasyRSA empties them.
	Index  string   `json:"index,omitempty"`
	Server pki.Pair `json:"server,omitzero"`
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
	// MoreNumbers are for the devices after the first.
	MoreNumbers []int `json:"moreNumbers,omitempty"`
	// Rekeys is as many of UserStatus.Rekeys as have been carried out.
	Rekeys int `json:"rekeys,omitempty"`
	// TOTPSecret is in base32.
	TOTPSecret string `json:"totpSecret,omitempty"`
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
		return r.takeOverFromEasyRSA()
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
