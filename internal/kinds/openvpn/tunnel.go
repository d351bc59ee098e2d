package openvpn

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
)

// The sizes of a packet on the path between a client and the server.
const (
	// defaultMTU gets through mobile networks, and through other tunnels.
	defaultMTU = 1360
	// leastMTU is IPv6's, and more than OpenVPN's own control packets take.
	leastMTU = 1280
	mostMTU  = 1500
	// overhead is IPv4, UDP, and OpenVPN's header with the longer packet id of 2.7 and an AEAD tag.
	overhead = 20 + 8 + 4 + 8 + 16
)

// linkLocal holds a cloud's metadata service, which would hand out the VM's own credentials.
const linkLocal = "169.254.0.0/16"

// tunnel is the network inside a VPN. The server has number 1.
type tunnel struct {
	ipv4 netip.Prefix
	// ipv6 is a /64 up to its "::", or empty if the host has no IPv6.
	ipv6          string
	publicAddress string
	dnsServers    []string
	// oldKeeper says that the host's keeper is from before it answered logins. It knows no services and no devices, and
	// its users keep the options that they have, since a newer daemon changes no host by itself.
	oldKeeper bool
}

// ipv6Of makes a unique local prefix from a server's id.
func ipv6Of(serverID string) string {
	sum := sha256.Sum256([]byte(serverID))
	return fmt.Sprintf("fd%02x:%x:%x:1::", sum[0], binary.BigEndian.Uint16(sum[1:]), binary.BigEndian.Uint16(sum[3:]))
}

// firstUserNumber follows the server's own.
const firstUserNumber = 2

// lastUserNumber leaves out the broadcast address and the one before it, which Windows clients take for DHCP.
func lastUserNumber(ipv4 netip.Prefix) int { return 1<<(32-ipv4.Bits()) - 3 }

func (t tunnel) address(number int) string {
	base := t.ipv4.Addr().As4()
	return net.IP(binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(base[:])+uint32(number))).String()
}

// guarded are the ranges that a wider one does not allow by the way: the other users, and the metadata service.
func (t tunnel) guarded() []netip.Prefix {
	ranges := []netip.Prefix{t.ipv4, netip.MustParsePrefix(linkLocal)}
	if t.ipv6 != "" {
		ranges = append(ranges, netip.MustParsePrefix(t.ipv6+"/64"))
	}
	return ranges
}

// largestInnerPacket fits the path once it is encrypted.
func largestInnerPacket(spec *ServerSpec) int { return cmp.Or(spec.MTU, defaultMTU) - overhead }

// tunnelMTU is never too small for IPv6, without which a client that gets an IPv6 address exits.
func tunnelMTU(spec *ServerSpec) int { return max(largestInnerPacket(spec), leastMTU) }
