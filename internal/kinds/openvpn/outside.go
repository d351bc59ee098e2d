package openvpn

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
)

// checkFromOutside tries the private address, since a VPC's own hosts often cannot reach its floating IPs.
func (d *deployment) checkFromOutside(ctx context.Context) error {
	at := func(port int) netip.AddrPort {
		return netip.AddrPortFrom(netip.MustParseAddr(d.privateAddress()), uint16(port))
	}
	var ports []hosts.Port
	// A user who is connected is better proof.
	if d.host.Facts.Int("connected") == 0 {
		greeting, err := firstPacket(d.record.Get().TLSCrypt, time.Now())
		if err != nil {
			return err
		}
		ports = append(ports, hosts.Port{Protocol: d.spec.Protocol, Address: at(d.spec.Port), Greeting: greeting})
	}
	if d.publicAddress != "" {
		ports = append(ports, hosts.Port{Protocol: TCP, Address: at(linksPort(d.spec))})
	}
	var faults []error
	for _, port := range ports {
		verdict := d.host.CheckFromOutside(ctx, d.vpc, port)
		if condition.Has(verdict, condition.PortClosed) {
			faults = append(faults, verdict)
		} else if d.outsideWarning == nil {
			d.outsideWarning = verdict
		}
	}
	return errors.Join(faults...)
}

// firstPacket is a client's P_CONTROL_HARD_RESET_CLIENT_V2 under tls-crypt, the only datagram that OpenVPN answers.
// It gives away no key, and lets nobody in.
func firstPacket(staticKey string, now time.Time) ([]byte, error) {
	lines := slices.DeleteFunc(
		strings.Split(staticKey, "\n"),
		func(line string) bool { return strings.HasPrefix(line, "-") },
	)
	key, err := hex.DecodeString(strings.Join(lines, ""))
	if err != nil || len(key) != 256 {
		return nil, errors.New("the record's tls-crypt key is damaged")
	}
	// The second half is for what clients send.
	cipherKey, macKey := key[128:160], key[192:224]

	const opcode, packetID = 7 << 3, 1
	header := append([]byte{opcode}, rand.Text()[:8]...)
	header = binary.BigEndian.AppendUint32(header, packetID)
	header = binary.BigEndian.AppendUint32(header, uint32(now.Unix()))
	// It acknowledges nothing, and is message 0.
	body := make([]byte, 5)

	mac := hmac.New(sha256.New, macKey)
	mac.Write(slices.Concat(header, body))
	tag := mac.Sum(nil)
	block, err := aes.NewCipher(cipherKey)
	if err != nil {
		return nil, err
	}
	cipher.NewCTR(block, tag[:aes.BlockSize]).XORKeyStream(body, body)
	return slices.Concat(header, tag, body), nil
}
