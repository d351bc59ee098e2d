package openvpn

import (
	"net/netip"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

// server is what the store has of one OpenVpn, during one pass or dry run.
type server struct {
	*service.Pass
	now    time.Time
	spec   *ServerSpec
	record *service.Record[record]
	vpc    network.Ranges
	site   authority.Use
	// floating is nil for a server without a floating IP, and publicAddress is empty until that has an address.
	floating      *resource.Resource
	publicAddress string
	users         []*resource.Resource
	// settings is by id.
	settings map[string]*resource.Resource
	// enrolled says that the record has an entry for each user.
	enrolled bool
}

func readServer(tx *store.Tx, pass *service.Pass) (s *server, err error) {
	s = &server{Pass: pass, now: time.Now(), spec: pass.Resource.Spec.(*ServerSpec)}
	s.vpc, err = network.RangesAround(tx, s.spec.VpcSubnetID)
	if err != nil {
		return nil, err
	}
	s.record, err = service.LoadRecord[record](tx, pass)
	if err != nil {
		return nil, err
	}
	s.floating, s.publicAddress, err = readFloatingIP(tx, s.spec)
	if err != nil {
		return nil, err
	}
	s.site, err = authority.Load(tx, s.spec.CertificateAuthorityID)
	if err != nil {
		return nil, err
	}
	return s, s.readUsers(tx)
}

func readFloatingIP(tx *store.Tx, spec *ServerSpec) (floating *resource.Resource, address string, err error) {
	if spec.FloatingIPID == "" {
		return nil, "", nil
	}
	floating, err = tx.Get(spec.FloatingIPID)
	if err != nil {
		return nil, "", err
	}
	return floating, resource.StatusOrZero[network.FloatingIPStatus](floating).PublicIPv4, nil
}

func (s *server) readUsers(tx *store.Tx) error {
	referrers, err := tx.Referrers(s.Resource.Key())
	if err != nil {
		return err
	}
	s.settings = map[string]*resource.Resource{}
	for _, r := range referrers {
		user, isUser := r.Spec.(*UserSpec)
		if !isUser {
			continue
		}
		s.users = append(s.users, r)
		for _, id := range user.SettingsIDs {
			if s.settings[resource.Key(id)] != nil {
				continue
			}
			settings, err := tx.Get(id)
			if err != nil {
				return err
			}
			s.settings[resource.Key(id)] = settings
		}
	}
	return nil
}

func vmRequests(tx *store.Tx, r *resource.Resource) ([]hosting.VMRequest, error) {
	spec := r.Spec.(*ServerSpec)
	_, publicAddress, err := readFloatingIP(tx, spec)
	return []hosting.VMRequest{{
		SubnetID:  spec.VpcSubnetID,
		Selector:  spec.MachineSelector,
		Preferred: publicAddress,
		OwnPorts:  spec.Port != defaultPort || spec.Protocol != UDP,
	}}, err
}

// enroll makes the record of a new server, and gives each user an entry in it.
func (s *server) enroll() error {
	if s.enrolled {
		return nil
	}
	err := s.record.Update(func(r *record) error {
		if err := r.initialize(s.Resource); err != nil {
			return err
		}
		r.enroll(s.users, firstUserNumber, lastUserNumber(s.tunnelRange()))
		s.giveSecrets(r)
		return s.renewSiteLinks(r)
	})
	s.enrolled = err == nil
	return err
}

func (s *server) tunnelRange() netip.Prefix { return netip.MustParsePrefix(s.spec.TunnelCIDR) }

// accessOf is what a user should have.
func (s *server) accessOf(user *resource.Resource) string {
	spec := user.Spec.(*UserSpec)
	expiry := spec.Expiry()
	switch {
	case user.Deleting():
		return AccessRevoked
	case spec.isDisabled():
		return AccessDisabled
	case !expiry.IsZero() && !expiry.After(s.now):
		return AccessExpired
	case s.record.Get().Users[user.Key()].Number == 0:
		return AccessNoRoom
	}
	return AccessActive
}

// awaitsAddress says that the floating IP has no address yet.
func (s *server) awaitsAddress() bool { return s.floating != nil && s.publicAddress == "" }

func (s *server) usersByID() map[string]*resource.Resource {
	byID := make(map[string]*resource.Resource, len(s.users))
	for _, user := range s.users {
		byID[user.Key()] = user
	}
	return byID
}

func (s *server) settingsOf(user *resource.Resource) (settings []*SettingsSpec) {
	for _, id := range user.Spec.(*UserSpec).SettingsIDs {
		settings = append(settings, s.settings[resource.Key(id)].Spec.(*SettingsSpec))
	}
	return settings
}

// awaitsRekey says that the user's certificate is to be revoked, or that its successor is yet to be issued.
func (s *server) awaitsRekey(user *resource.Resource) bool {
	return resource.StatusOrZero[UserStatus](user).Rekeys > s.record.Get().Users[user.Key()].Rekeys
}

// needsNewKeeper says that the user asks for what an old keeper cannot do.
func (s *server) needsNewKeeper(user *resource.Resource) bool {
	asks := user.Spec.(*UserSpec).Devices() > 1 || policyOf(s.settingsOf(user)).hasServices()
	return asks && s.accessOf(user) == AccessActive
}

// linkNames are those under which the links are served. The address comes first.
func (s *server) linkNames() []string { return linkNames(s.publicAddress, s.spec) }

func linkNames(publicAddress string, spec *ServerSpec) []string {
	if publicAddress == "" {
		return nil
	}
	return strings.Fields(publicAddress + " " + spec.hostname())
}
