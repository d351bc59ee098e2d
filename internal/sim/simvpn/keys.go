package simvpn

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/pki"
)

var privateKey = regexp.MustCompile(`(?s)-----BEGIN EC PRIVATE KEY-----.*?-----END EC PRIVATE KEY-----`)

func (h *host) requestKey() (request string, err error) {
	request, h.requestedKey, err = pki.NewRequest("server")
	return request, err
}

// checkNoSecretTravels allows a key only in a link, and as that of the links' certificate.
func checkNoSecretTravels(script hosts.Script, authority string) error {
	for _, key := range privateKey.FindAllString(script.Text(), -1) {
		if _, err := tls.X509KeyPair([]byte(authority), []byte(key)); err == nil {
			return fmt.Errorf("%s carries the CA's key", script.Name)
		}
	}
	if strings.HasSuffix(script.Name, "/place_link") {
		return nil
	}
	texts := slices.Collect(maps.Values(script.Vars))
	for each := range slices.Chunk(script.Args, 4) {
		if each[0] != keysDir+"links.pem" {
			texts = append(texts, each...)
		}
	}
	if slices.ContainsFunc(texts, privateKey.MatchString) {
		return fmt.Errorf("%s carries a private key", script.Name)
	}
	return nil
}

func fromPEM(text string) []byte {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		return block.Bytes
	}
	return nil
}
