package openvpn

import "time"

// LinkRequest is the body of an OpenVpnUser's link.
type LinkRequest struct {
	TTL string `json:"ttl"`
}

// Link answers a LinkRequest. PublicKey is the server's, as curl's --pinnedpubkey takes it.
type Link struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
	PublicKey string    `json:"publicKey"`
}
