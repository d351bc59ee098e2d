package simvpn

import (
	"archive/tar"
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// authority is one run of easy-rsa. Its index has a line "V SERIAL" or "R SERIAL" for each certificate.
type authority struct {
	files       map[string]string
	certificate *x509.Certificate
	key         crypto.Signer
	validFrom   time.Time
	index       []string
	results     map[string]string
}

// easyRSA does what the script sign does, with real certificates. Like easy-rsa it refuses to revoke a certificate
// that its index does not list as valid.
func easyRSA(archive string) (string, error) {
	files, err := unpack(base64.NewDecoder(base64.StdEncoding, strings.NewReader(archive)))
	if err != nil {
		return "", err
	}
	pair, err := tls.X509KeyPair([]byte(files["pki/ca.crt"]), []byte(files["pki/private/ca.key"]))
	if err != nil {
		return "", err
	}
	a := &authority{files: files, certificate: pair.Leaf, key: pair.PrivateKey.(crypto.Signer)}
	a.results = map[string]string{"crl.pem": ""}
	a.index = strings.FieldsFunc(files["pki/index.txt"], func(r rune) bool { return r == '\n' })
	a.validFrom, err = time.Parse("20060102150405Z", files["valid-from"])
	if err != nil {
		return "", err
	}
	for command := range strings.Lines(files["commands"]) {
		if err := a.run(strings.Fields(command)); err != nil {
			return "", fmt.Errorf("easyrsa %s: %w", strings.TrimSpace(command), err)
		}
	}
	a.results["index.txt"] = strings.Join(a.index, "\n") + "\n"
	return pack(a.results)
}

func (a *authority) run(words []string) error {
	options := map[string]string{}
	for len(words) > 0 && strings.HasPrefix(words[0], "--") {
		name, value, _ := strings.Cut(words[0], "=")
		options[name] = value
		words = words[1:]
	}
	days, _ := strconv.Atoi(options["--days"]) // a revocation has none
	until := time.Now().AddDate(0, 0, days)
	switch words[0] {
	case "sign-req":
		return a.sign(words[1], words[2], strings.TrimPrefix(options["--subject-alt-name"], "IP:"), until)
	case "revoke":
		return a.revoke(words[1])
	case "gen-crl":
		return a.listRevoked(until)
	}
	return errors.New("unknown command")
}

func (a *authority) sign(use, name, address string, until time.Time) error {
	request, err := x509.ParseCertificateRequest(fromPEM(a.files["pki/reqs/"+name+".req"]))
	if err != nil {
		return err
	}
	serial, err := rand.Int(rand.Reader, big.NewInt(1<<62))
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		SerialNumber: serial, Subject: request.Subject, NotBefore: a.validFrom, NotAfter: until,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if use == "server" {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	if address != "" {
		template.IPAddresses = []net.IP{net.ParseIP(address)}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, request.PublicKey, a.key)
	if err != nil {
		return err
	}
	a.index = append(a.index, "V "+serial.String())
	a.results["issued/"+name+".crt"] = "Certificate:\n    Data:\n" + toPEM("CERTIFICATE", der)
	return nil
}

func (a *authority) revoke(name string) error {
	certificate, err := x509.ParseCertificate(fromPEM(a.files["pki/issued/"+name+".crt"]))
	if err != nil {
		return err
	}
	at := slices.Index(a.index, "V "+certificate.SerialNumber.String())
	if at < 0 {
		return errors.New("the index has no such valid certificate")
	}
	a.index[at] = "R " + certificate.SerialNumber.String()
	return nil
}

func (a *authority) listRevoked(until time.Time) error {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: a.validFrom, NextUpdate: until}
	for _, line := range a.index {
		if text, revoked := strings.CutPrefix(line, "R "); revoked {
			serial, _ := new(big.Int).SetString(text, 10)
			entry := x509.RevocationListEntry{SerialNumber: serial, RevocationTime: a.validFrom}
			list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
		}
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, a.certificate, a.key)
	a.results["crl.pem"] = toPEM("X509 CRL", der)
	return err
}

func fromPEM(text string) []byte {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		return block.Bytes
	}
	return nil
}

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func unpack(packed io.Reader) (map[string]string, error) {
	files := map[string]string{}
	archive := tar.NewReader(packed)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		files[header.Name] = string(content)
	}
}

func pack(files map[string]string) (string, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for name, content := range files {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}); err != nil {
			return "", err
		}
		if _, err := io.WriteString(archive, content); err != nil {
			return "", err
		}
	}
	err := archive.Close()
	return packed.String(), err
}
