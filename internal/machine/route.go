package machine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// ownPin names the pin of the Machine itself, which holds whatever its address becomes.
const ownPin = ""

// route is the jump hosts and then the Machine.
type route struct {
	hops []agent.Endpoint
	// keys are the hops' own. They are opened only to connect, since a passphrase makes that slow.
	keys   []resource.SSHPrivateKey
	digest [sha256.Size]byte
}

func (c *Connections) connect(ctx context.Context, r route) (_ *agent.Host, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for i, key := range r.keys {
		if r.hops[i].Signer, err = c.signer(ctx, key); err != nil {
			return nil, err
		}
	}
	last := len(r.hops) - 1
	return agent.Connect(ctx, r.hops[last], r.hops[:last]...)
}

func (c *Connections) loadRoute(ctx context.Context, machineID string) (route, error) {
	return store.Fetch(ctx, c.store, func(tx *store.Tx) (r route, err error) {
		machine, err := tx.Get(machineID)
		if err != nil {
			return r, err
		}
		var settings []byte
		hops := machine.Spec.(*resource.Machine).Route()
		for i, hop := range hops {
			pinName := hop.Address
			if i == len(hops)-1 {
				pinName = ownPin
			}
			endpoint, endpointErr := c.endpoint(tx, machineID, pinName, hop)
			key, keyErr := tx.Get(hop.PrivateKeyID)
			if err := errors.Join(endpointErr, keyErr); err != nil {
				return r, err
			}
			r.hops, r.keys = append(r.hops, endpoint), append(r.keys, *key.Spec.(*resource.SSHPrivateKey))
			settings = fmt.Appendf(settings, "%q %q\n", hop, r.keys[i])
		}
		r.digest = sha256.Sum256(settings)
		return r, nil
	})
}

func (c *Connections) endpoint(tx *store.Tx, machineID, pinName string, hop resource.Hop) (agent.Endpoint, error) {
	e := agent.Endpoint{Address: hop.Address, User: hop.User}
	known, err := hostKey(tx, machineID, pinName, hop)
	if errors.Is(err, store.ErrNotFound) {
		e.Pin = func(shown ssh.PublicKey) error {
			return c.store.Write(c.ctx, func(tx *store.Tx) error {
				return tx.PinHostKey(machineID, pinName, resource.FormatPublicKey(shown))
			})
		}
		return e, nil
	}
	if err == nil {
		e.HostKey, err = resource.ParseHostKey(known)
	}
	return e, err
}

func hostKey(tx *store.Tx, machineID, pinName string, hop resource.Hop) (string, error) {
	if hop.HostKey != "" {
		return hop.HostKey, nil
	}
	return tx.PinnedHostKey(machineID, pinName)
}
