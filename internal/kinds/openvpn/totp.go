package openvpn

import (
	"bytes"
	"crypto/rand"
	"encoding/base32"
	"encoding/json"
	"image/png"
	"strconv"
	"strings"
	"time"

	"github.com/pquerna/otp/totp"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

const (
	// secretBytes is what RFC 4226 recommends, and needs no padding in base32.
	secretBytes = 20
	// mostClockOffset leaves a user ten seconds to type, of the 30 by which the keeper lets a code be off.
	mostClockOffset = 20 * time.Second
	qrPixels        = 264
	longestLabel    = 40
)

// giveSecrets leaves a secret alone once it exists, so that users stay enrolled if codes are switched off for a while.
func (s *server) giveSecrets(r *record) {
	if !s.spec.requiresTOTP() {
		return
	}
	for _, entry := range r.Users {
		if entry.Certificate != "" && entry.TOTPSecret == "" {
			secret := make([]byte, secretBytes)
			_, _ = rand.Read(secret) // it never fails
			entry.TOTPSecret = base32.StdEncoding.EncodeToString(secret)
		}
	}
}

// secretsDocument holds those of the users who may log in.
func (d *deployment) secretsDocument() string {
	secrets := map[string]string{}
	for id := range d.grants {
		if secret := d.record.Get().Users[id].TOTPSecret; secret != "" && d.spec.requiresTOTP() {
			secrets[id] = secret
		}
	}
	text, _ := json.Marshal(secrets) // texts always encode
	return string(text)
}

// enrolmentCode returns a QR code for an authenticator app, as a PNG image.
func enrolmentCode(server, user *resource.Resource, secret string) ([]byte, error) {
	raw, err := base32.StdEncoding.DecodeString(secret)
	if err != nil {
		return nil, err
	}
	key, err := totp.Generate(totp.GenerateOpts{Issuer: "VPN " + label(server), AccountName: label(user), Secret: raw})
	if err != nil {
		return nil, err
	}
	image, err := key.Image(qrPixels, qrPixels)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, image)
	return encoded.Bytes(), err
}

// label is short enough to scan, and has no colon, which parts the issuer from the account.
func label(r *resource.Resource) string {
	name := []rune(strings.ReplaceAll(r.Metadata.Name, ":", " "))
	return string(name[:min(len(name), longestLabel)])
}

// clockOffset compares the probe's reading, in whole seconds, with the times between which it was taken.
func clockOffset(reading string, asked, answered time.Time) time.Duration {
	seconds, err := strconv.ParseInt(reading, 10, 64)
	if err != nil {
		return 0
	}
	clock := time.Unix(seconds, 0)
	if clock.After(answered) {
		return clock.Sub(answered)
	}
	return min(0, clock.Add(time.Second).Sub(asked))
}

// clockWarning returns nil for a clock that is good enough for codes.
func clockWarning(offset time.Duration) error {
	if offset.Abs() <= mostClockOffset {
		return nil
	}
	return condition.New(ClockOff, "the host's clock is off by about %s, so users' TOTP codes may be refused",
		offset.Abs().Round(10*time.Second)).WithRemedy("set the clock, or give the host an NTP server")
}

// advise is a hosts.Advice.
func advise(holder *resource.Resource, facts agent.Facts) []string {
	warning := clockWarning(facts.ClockOffset)
	switch {
	case warning == nil:
		return nil
	case holder == nil:
		return []string{"for a VPN server with requireTotp: " + warning.Error()}
	case holder.Spec.(*ServerSpec).requiresTOTP():
		return []string{warning.Error()}
	}
	return nil
}
