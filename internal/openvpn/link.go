package openvpn

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const defaultTTL, longestTTL = 15 * time.Minute, 7 * 24 * time.Hour

// Link puts a user's profile on its server, and returns an api.Link. The link is a secret, and is stored nowhere else.
func (c *Controller) Link(ctx context.Context, user *resource.Resource, body []byte) (any, error) {
	ttl, err := readTTL(body)
	if err != nil {
		return nil, err
	}
	s, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (*server, error) {
		r, err := tx.Get(user.Spec.(*resource.OpenVpnUser).OpenVpnID)
		if err != nil {
			return nil, err
		}
		return c.read(tx, r)
	})
	if err != nil {
		return nil, err
	}
	s.turnToPublished()
	if why := s.linkObstacle(user); why != "" {
		return nil, admission.Refuse(admission.InUse, "%s cannot have a link: %s", user, why)
	}
	path, err := s.placeLink(ctx, user, ttl)
	if err != nil {
		return nil, admission.Refuse(admission.InUse, "%s cannot have a link: %s: %s", user, s.vm.Label(), err)
	}
	certificate, err := helpers.ParseCertificatePEM([]byte(s.record.Links.Certificate))
	if err != nil {
		return nil, err
	}
	pin := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return api.Link{
		URL:       fmt.Sprintf("https://%s/%s", strings.TrimSuffix(s.publicAddress+":"+strconv.Itoa(linksPort(s.spec)), ":443"), path),
		ExpiresAt: time.Now().Add(ttl).UTC().Truncate(time.Second),
		PublicKey: "sha256//" + base64.StdEncoding.EncodeToString(pin[:]),
	}, nil
}

func readTTL(body []byte) (time.Duration, error) {
	asked := api.LinkRequest{TTL: defaultTTL.String()}
	if len(body) > 0 {
		if err := resource.DecodeStrictly(body, "", &asked); err != nil {
			return 0, admission.Refuse(admission.Invalid, "%s", err)
		}
	}
	ttl, err := time.ParseDuration(asked.TTL)
	if err != nil || ttl < time.Second || ttl > longestTTL {
		return 0, admission.Refuse(admission.Invalid, "ttl: %q is not a time from 1s to %s, such as 15m", asked.TTL, "168h")
	}
	return ttl, nil
}

func (s *server) linkObstacle(user *resource.Resource) string {
	switch status := user.Status; {
	case user.Deleting():
		return "it is being deleted"
	case s.resource.Status.Paused:
		return fmt.Sprintf("%s is paused", s.resource)
	case s.floating == nil:
		return fmt.Sprintf("%s has no floating IP", s.resource)
	case status.VpnUserStatus == nil || s.vm.Machine == nil || s.record.Users[user.Key()] == nil || s.record.LinksAddress != s.publicAddress:
		return fmt.Sprintf("%s is not ready for it yet", s.resource)
	case s.accessOf(user) != resource.AccessActive || status.Access != resource.AccessActive:
		return "its access is not active"
	}
	return ""
}

// placeLink counts the time on the host's own clock, by which nginx ends the link.
func (s *server) placeLink(ctx context.Context, user *resource.Resource, ttl time.Duration) (path string, err error) {
	if s.host, err = s.Connections.Get(ctx, s.vm.MachineID); err != nil {
		return "", err
	}
	_, owner, err := s.Hosting.Inspect(ctx, s.host, s.vm.MachineID, s.resource.Metadata.Generation, "")
	if err != nil {
		return "", err
	}
	// Only the shell itself ever sees the file's name, so the token is on no command line.
	path, err = s.host.Exec(ctx, owner, fmt.Sprintf(`link=%[1]s/$(($(date +%%s) + %[2]d))-%[3]s.ovpn
install -d -m 2750 -o %[4]s -g %[5]s %[6]s/%[1]s
umask 027
echo %[7]s | base64 -d >%[6]s/$link
echo $link
`, user.Key(), int(ttl.Seconds()), rand.Text(), keeperUnit, linksUnit, linksDir,
		base64.StdEncoding.EncodeToString([]byte(s.profile(s.record.Users[user.Key()])))))
	return strings.TrimSpace(path), err
}
