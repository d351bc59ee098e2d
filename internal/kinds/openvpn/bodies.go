package openvpn

import "time"

// LinkRequest is the body of an OpenVpnUser's link.
type LinkRequest struct {
	TTL string `json:"ttl"`
	// Once makes the link good for one download.
	Once bool `json:"once,omitempty"`
}

// Link answers a LinkRequest. PublicKey is the server's, as curl's --pinnedpubkey takes it.
type Link struct {
	// URL gives a browser a page. Any other client gets the profile, unless the link is good for one download.
	URL string `json:"url"`
	// DownloadURL always gives the profile, and FileName is a name for it.
	DownloadURL string    `json:"downloadUrl"`
	FileName    string    `json:"fileName"`
	ExpiresAt   time.Time `json:"expiresAt"`
	PublicKey   string    `json:"publicKey"`
}

// The states of a Session.
const (
	SessionConnected = "connected"
	SessionEnded     = "ended"
	SessionRefused   = "refused"
)

// Session is one time that a user was connected, or some like logins that were refused.
type Session struct {
	ID       string `json:"id"`
	ServerID string `json:"serverId"`
	// UserID is empty for a certificate that is no user's. A name is empty if the caller may not read it.
	UserID     string `json:"userId,omitempty"`
	Server     string `json:"server,omitempty"`
	User       string `json:"user,omitempty"`
	State      string `json:"state"`
	Source     string `json:"source"`
	TunnelIPv4 string `json:"tunnelIpV4,omitempty"`
	// The times are by the host's clock.
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`
	// The bytes are as the server counts them, with OpenVPN's own.
	BytesReceived int64 `json:"bytesReceived"`
	BytesSent     int64 `json:"bytesSent"`
	// Reason is why it ended or was refused.
	Reason   string `json:"reason,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
}

// SessionList is one page of sessions: the open ones, and then the others, the latest end first.
type SessionList struct {
	Sessions []Session `json:"sessions"`
	// Next is the parameter after for the next page, if there is one.
	Next string `json:"next,omitempty"`
	// Problems tell of servers whose latest sessions may be missing.
	Problems []string `json:"problems,omitempty"`
}

// SessionsPath is the route of a SessionList.
const SessionsPath = "/vpn-sessions"
