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
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	defaultTTL = 15 * time.Minute
	longestTTL = 7 * 24 * time.Hour
)

// Link puts a user's profile on its server, and returns a Link. The link is a secret, and is stored nowhere else.
func (c Controller) Link(ctx context.Context, user *resource.Resource, body []byte) (any, error) {
	ttl, err := readTTL(body)
	if err != nil {
		return nil, err
	}
	d, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (*deployment, error) {
		r, err := tx.Get(user.Spec.(*UserSpec).OpenVpnID)
		if err != nil {
			return nil, err
		}
		return c.Load(tx, r)
	})
	if err != nil {
		return nil, err
	}
	d = d.published()
	if why := d.linkObstacle(user); why != "" {
		return nil, admission.Refuse(admission.InUse, "%s cannot have a link: %s", user, why)
	}
	path, err := d.placeLink(ctx, user, ttl)
	if err != nil {
		return nil, admission.Refuse(admission.InUse, "%s cannot have a link: %s: %s", user, d.host.Label(), err)
	}
	certificate, err := helpers.ParseCertificatePEM([]byte(d.record.Get().Links.Certificate))
	if err != nil {
		return nil, err
	}
	pin := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	authority := d.publicAddress
	if port := linksPort(d.spec); port != httpsPort {
		authority += ":" + strconv.Itoa(port)
	}
	return Link{
		URL:       fmt.Sprintf("https://%s/%s", authority, path),
		ExpiresAt: time.Now().Add(ttl).UTC().Truncate(time.Second),
		PublicKey: "sha256//" + base64.StdEncoding.EncodeToString(pin[:]),
	}, nil
}

func readTTL(body []byte) (time.Duration, error) {
	asked := LinkRequest{TTL: defaultTTL.String()}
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

func (d *deployment) linkObstacle(user *resource.Resource) string {
	r := d.record.Get()
	userReady := enforcedAccess(user) != "" && r.Users[user.Key()] != nil
	serverReady := d.host.Machine != nil && r.LinksAddress == d.publicAddress
	switch {
	case user.Deleting():
		return "it is being deleted"
	case d.Resource.Status.Paused:
		return fmt.Sprintf("%s is paused", d.Resource)
	case d.floating == nil:
		return fmt.Sprintf("%s has no floating IP", d.Resource)
	case !userReady || !serverReady:
		return fmt.Sprintf("%s is not ready for it yet", d.Resource)
	case d.accessOf(user) != AccessActive || enforcedAccess(user) != AccessActive:
		return "its access is not active"
	}
	return ""
}

// placeLink counts the time on the host's own clock, by which nginx ends the link.
func (d *deployment) placeLink(ctx context.Context, user *resource.Resource, ttl time.Duration) (string, error) {
	if err := d.host.Own(ctx); err != nil {
		return "", err
	}
	path, err := d.host.Exec(ctx, scripts().Script("place_link", hosts.Vars{
		"user":    user.Key(),
		"seconds": strconv.Itoa(int(ttl.Seconds())),
		"token":   rand.Text(),
		"profile": d.profile(d.record.Get().Users[user.Key()]),
	}))
	return strings.TrimSpace(path), err
}
