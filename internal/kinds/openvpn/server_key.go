package openvpn

import (
	"context"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/service"
)

// The server's key is made on its host, and stays there. The host joins it with its certificate in a staged file, the
// record notes that file's digest, and only then is the file put in place. Any other file is replaced by a new key.

// anyClaim stands for the hosts to which an earlier release has sent a key of its own making.
const anyClaim = ""

// serverKey is what the daemon knows of a host's server.pem.
type serverKey struct {
	Certificate string `json:"certificate"`
	Digest      string `json:"digest"`
}

// serverKey is zero if the host is to have none that the record knows.
func (d *deployment) serverKey() serverKey {
	keys := d.record.Get().ServerKeys
	if own, exists := keys[d.host.ID]; exists {
		return own
	}
	// A key that has travelled goes when the host gets newer content, which restarts OpenVPN anyway.
	if d.hasOldKeeper() {
		return keys[anyClaim]
	}
	return serverKey{}
}

func (d *deployment) hasKeyAt(name string) bool {
	return d.hasFile(role().Text("openvpn_keys_dir")+"/"+name, "600", "root", d.serverKey().Digest)
}

func (d *deployment) keyIsStaged() bool { return d.hasKeyAt(".server.pem") }

func (d *deployment) needsServerKey() bool {
	return pki.Due(d.serverKey().Certificate, d.now) || !d.hasKeyAt("server.pem") && !d.keyIsStaged()
}

func (d *deployment) stageServerKey(ctx context.Context) (serverKey, error) {
	request, err := d.host.Exec(ctx, scripts().Script("request_key", nil))
	if err != nil {
		return serverKey{}, err
	}
	certificate, err := d.record.Get().Authority.SignServer(serverName, request)
	if err != nil {
		return serverKey{}, err
	}
	output, err := d.host.Exec(ctx, scripts().Script("stage_key", hosts.Vars{"certificate": certificate}))
	sum, _, _ := strings.Cut(output, " ")
	return serverKey{Certificate: certificate, Digest: sum}, err
}

// keepServerKey also forgets the keys of the hosts that the server has left.
func (d *deployment) keepServerKey(r *record, key serverKey) {
	held := d.Hosts()
	maps.DeleteFunc(r.ServerKeys, func(claimID string, _ serverKey) bool {
		if claimID == anyClaim {
			return len(held) == 1
		}
		return !slices.ContainsFunc(held, func(h *service.Host) bool { return h.ID == claimID })
	})
	if r.ServerKeys == nil {
		r.ServerKeys = map[string]serverKey{}
	}
	r.ServerKeys[d.host.ID] = key
}
