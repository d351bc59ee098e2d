package openvpn

import (
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

// ServerStatus is what an OpenVpn adds to the status.
type ServerStatus struct {
	service.CommonStatus
	PublicIPv4  string `json:"publicIpV4"`
	Machine     string `json:"machine"`
	MachineID   string `json:"machineId"`
	PrivateIPv4 string `json:"privateIpV4"`
	// Serving says that OpenVPN was seen at work.
	Serving           bool     `json:"serving"`
	ConnectedUsers    int      `json:"connectedUsers"`
	UnresolvedDomains []string `json:"unresolvedDomains,omitempty"`
}

// Hosts implements service.Observed.
func (s *ServerStatus) Hosts() []service.HostAddress {
	return []service.HostAddress{{Name: s.Machine, PrivateIPv4: s.PrivateIPv4}}
}

// UserStatus is what an OpenVpnUser adds to the status.
type UserStatus struct {
	// Config is the profile, a secret.
	Config     string `json:"config,omitempty"`
	TunnelIPv4 string `json:"tunnelIpV4,omitempty"`
	Access     string `json:"access"`
	// AppliedOn holds, by server id, the user's generation that the server enforces.
	AppliedOn         map[string]int64 `json:"appliedOn,omitempty"`
	UnresolvedDomains []string         `json:"unresolvedDomains,omitempty"`
	Presence
	// Rekeys counts the requests for a new key, and RekeysDone those that are in force.
	Rekeys     int `json:"rekeys,omitempty"`
	RekeysDone int `json:"rekeysDone,omitempty"`
	// Warnings need attention, though the user's access is as its spec says.
	Warnings []string `json:"warnings,omitempty"`
}

// Presence is what a server's history says of one user.
type Presence struct {
	// Connected is nil while the server's host keeps no history.
	Connected *bool `json:"connected,omitempty"`
	// LastSeen is when the user last connected or disconnected, and Source is from where.
	LastSeen     time.Time `json:"lastSeen,omitzero"`
	Source       string    `json:"source,omitempty"`
	LastConflict *Conflict `json:"lastConflict,omitempty"`
}

// Conflict is a session that was in use when another device took its place.
type Conflict struct {
	Time   time.Time `json:"time"`
	Source string    `json:"source"`
	// MaxDevices is what the user's spec said then.
	MaxDevices int `json:"maxDevices"`
}

// Secret implements resource.SecretStatus.
func (s *UserStatus) Secret() (path string, value *string) { return "status.config", &s.Config }

// The access of a user, as the server enforces it.
const (
	AccessActive   = "active"
	AccessDisabled = "disabled"
	AccessExpired  = "expired"
	AccessRevoked  = "revoked"
	// AccessNoRoom is for a user to whom the tunnel's range has no address to give.
	AccessNoRoom = "no-room"
)

// SettingsStatus is what an OpenVpnUserSettings adds to the status.
type SettingsStatus struct {
	// AppliedOn holds, by server id, the generation of the settings that the server enforces.
	AppliedOn map[string]int64 `json:"appliedOn,omitempty"`
}

// enforcedAccess is empty until the server has acknowledged the user.
func enforcedAccess(user *resource.Resource) string {
	return resource.StatusOrZero[UserStatus](user).Access
}
