package openvpn

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"airlift.example/airlift/internal/pki"
)

// takeOverFromEasyRSA carries over the revocations and the server's certificate of an earlier release.
func (r *record) takeOverFromEasyRSA() error {
	revoked, err := revocationsIn(r.Index)
	if err != nil {
		return err
	}
	r.Revoked = append(r.Revoked, revoked...)
	r.Index = ""
	if r.Server.Certificate != "" {
		r.ServerKeys = map[string]serverKey{anyClaim: {Certificate: r.Server.Certificate, Digest: digest(r.Server.PEM())}}
		r.Server = pki.Pair{}
	}
	return nil
}

// revocationsIn reads OpenSSL's index.txt, whose columns begin with the state, the expiry, the time of a revocation
// with any reason, and the serial number in hexadecimal.
func revocationsIn(index string) (revoked []pki.Revocation, err error) {
	const columns = 6
	for line := range strings.Lines(index) {
		if !strings.HasPrefix(line, "R") {
			continue
		}
		fields := strings.Split(line, "\t")
		if len(fields) != columns {
			return nil, fmt.Errorf("easy-rsa's index has the damaged line %q", line)
		}
		when, _, _ := strings.Cut(fields[2], ",")
		at, err := time.Parse("060102150405Z", when)
		serial, isNumber := new(big.Int).SetString(fields[3], 16)
		if err != nil || !isNumber {
			return nil, fmt.Errorf("easy-rsa's index has the damaged line %q", line)
		}
		revoked = append(revoked, pki.Revocation{Serial: serial.String(), Time: at})
	}
	return revoked, nil
}
