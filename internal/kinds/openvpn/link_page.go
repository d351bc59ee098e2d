package openvpn

import (
	"cmp"
	_ "embed" // for the page
	"encoding/base64"
	"encoding/json"
	"html/template"
	"mime"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/internal/resource"
)

//go:embed link_page.html
var linkPageText string

var linkPage = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("link").Parse(linkPageText))
})

var (
	notInFileName      = regexp.MustCompile(`[^\p{L}\p{M}\p{N}._@-]+`)
	notInASCIIFileName = regexp.MustCompile(`[^A-Za-z0-9._@-]+`)
)

// linkPageData is what the page of a link shows.
type linkPageData struct {
	User, Server, Until string
	// Connection is the file's name without its ending, as NetworkManager takes it.
	FileName, Connection string
	Once                 bool
	Devices              int
	// QRCode and Secret are empty unless the server asks for codes.
	QRCode template.URL
	Secret string

	FullTunnel, UsesIPv6, UsesDNS, ManyRoutes bool
}

// linkFile is what the keeper serves, as roles/openvpn/files/keeper/links.py reads it.
func (d *deployment) linkFile(user *resource.Resource, ttl time.Duration, once bool) (string, error) {
	data, err := d.linkPageData(user)
	if err != nil {
		return "", err
	}
	data.Once = once
	data.Until = time.Now().Add(ttl).UTC().Format("2 January 2006, 15:04 MST")
	var page strings.Builder
	if err := linkPage().Execute(&page, data); err != nil {
		return "", err
	}
	content, err := json.Marshal(map[string]any{
		"profile":     d.profile(d.record.Get().Users[user.Key()]),
		"page":        page.String(),
		"once":        once,
		"disposition": mime.FormatMediaType("attachment", map[string]string{"filename": data.FileName}),
	})
	return string(content), err
}

func (d *deployment) linkPageData(user *resource.Resource) (linkPageData, error) {
	settings := d.settingsOf(user)
	policy := policyOf(settings)
	ranges, _ := policy.routed()
	tunnel := d.tunnel()
	tunnel.ipv6 = ipv6Of(d.Resource.Key()) // most hosts have it
	routes := tunnel.routesFor(policy, policy)
	name := baseName(user, notInFileName)
	data := linkPageData{
		User: user.Metadata.Name, Server: d.Resource.Metadata.Name, FileName: name + ".ovpn", Connection: name,
		Devices:    user.Spec.(*UserSpec).Devices(),
		FullTunnel: slices.Contains(ranges, netip.MustParsePrefix("0.0.0.0/0")),
		UsesIPv6:   routes.needsIPv6,
		UsesDNS:    len(tunnel.resolversFor(policy, tunnel.rules(policy))) > 0,
		ManyRoutes: len(routes.options) > mostRoutes,
	}
	if !d.spec.requiresTOTP() {
		return data, nil
	}
	data.Secret = d.record.Get().Users[user.Key()].TOTPSecret
	image, err := enrolmentCode(d.Resource, user, data.Secret)
	data.QRCode = template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(image)) //nolint:gosec // ours
	return data, err
}

// baseName is safe as a file's name, and as a word of a command.
func baseName(user *resource.Resource, unwanted *regexp.Regexp) string {
	name := []rune(strings.Trim(unwanted.ReplaceAllString(user.Metadata.Name, "-"), "-."))
	return cmp.Or(string(name[:min(len(name), longestLabel)]), "vpn")
}

func asciiFileName(user *resource.Resource) string {
	return baseName(user, notInASCIIFileName) + ".ovpn"
}
