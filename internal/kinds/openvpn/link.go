package openvpn

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	defaultTTL = 15 * time.Minute
	longestTTL = 7 * 24 * time.Hour
)

// Link puts a user's profile on its server, and returns a Link. The link is a secret, and is stored nowhere else.
func (c Controller) Link(ctx context.Context, user *resource.Resource, body []byte) (any, error) {
	asked, ttl, err := readLinkRequest(body)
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
	path, err := d.placeLink(ctx, user, ttl, asked.Once)
	if err != nil {
		return nil, admission.Refuse(admission.InUse, "%s cannot have a link: %s: %s", user, d.host.Label(), err)
	}
	chain, err := pki.ParseCertificates(d.record.Get().servedLinks().Certificate)
	if err != nil {
		return nil, err
	}
	pin := sha256.Sum256(chain[0].RawSubjectPublicKeyInfo)
	authority := cmp.Or(d.spec.hostname(), d.publicAddress)
	if port := linksPort(d.spec); port != httpsPort {
		authority += ":" + strconv.Itoa(port)
	}
	address := fmt.Sprintf("https://%s/%s", authority, path)
	return Link{
		URL:         address,
		DownloadURL: address + "?download",
		FileName:    asciiFileName(user),
		ExpiresAt:   time.Now().Add(ttl).UTC().Truncate(time.Second),
		PublicKey:   "sha256//" + base64.StdEncoding.EncodeToString(pin[:]),
	}, nil
}

func readLinkRequest(body []byte) (asked LinkRequest, ttl time.Duration, err error) {
	asked.TTL = defaultTTL.String()
	if len(body) > 0 {
		if err := resource.DecodeStrictly(body, "", &asked); err != nil {
			return asked, 0, admission.Refuse(admission.Invalid, "%s", err)
		}
	}
	ttl, err = time.ParseDuration(asked.TTL)
	if err != nil || ttl < time.Second || ttl > longestTTL {
		const refusal = "ttl: %q is not a time from 1s to 168h, such as 15m"
		return asked, 0, admission.Refuse(admission.Invalid, refusal, asked.TTL)
	}
	return asked, ttl, nil
}

func (d *deployment) linkObstacle(user *resource.Resource) string {
	r := d.record.Get()
	entry := r.Users[user.Key()]
	userReady := enforcedAccess(user) != "" && entry != nil && (entry.TOTPSecret != "" || !d.spec.requiresTOTP())
	serverReady := d.host.Machine != nil && r.LinksAddress == strings.Join(d.linkNames(), " ")
	switch {
	case user.Deleting():
		return "it is being deleted"
	case d.Resource.Status.Paused:
		return fmt.Sprintf("%s is paused", d.Resource)
	case d.floating == nil:
		return fmt.Sprintf("%s has no floating IP", d.Resource)
	case rekeyIsPending(user):
		return "its rekey has not ended yet"
	case !userReady || !serverReady:
		return fmt.Sprintf("%s is not ready for it yet", d.Resource)
	case d.accessOf(user) != AccessActive || enforcedAccess(user) != AccessActive:
		return "its access is not active"
	}
	return ""
}

// placeLink counts the time on the host's own clock, by which nginx ends the link.
func (d *deployment) placeLink(
	ctx context.Context,
	user *resource.Resource,
	ttl time.Duration,
	once bool,
) (string, error) {
	content, err := d.linkFile(user, ttl, once)
	if err != nil {
		return "", err
	}
	// A host with older content serves a link's file as it is, which is good enough for a plain one.
	plain := ""
	if !once && !d.spec.requiresTOTP() {
		plain = d.profile(d.record.Get().Users[user.Key()])
	}
	if err := d.host.Own(ctx); err != nil {
		return "", err
	}
	path, err := d.host.Exec(ctx, scripts().Script("place_link", hosts.Vars{
		"user":    user.Key(),
		"seconds": strconv.Itoa(int(ttl.Seconds())),
		"token":   rand.Text(),
		"content": content,
		"plain":   plain,
	}))
	if err == nil && path == "" {
		return "", errors.New("the host runs older content, which cannot serve this link; `airlift refresh` changes that")
	}
	return strings.TrimSpace(path), err
}
