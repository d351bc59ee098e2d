// Package login finds the way to a Machine in the store: its jump hosts, their keys, and the host keys to expect.
package login

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/store"
)

// Config is what a router needs.
type Config struct {
	Store   *store.Store
	Connect hosts.ConnectFunc
	// AgentSocket, if set, is that of an ssh-agent.
	AgentSocket string
}

type router struct {
	Config
	// ctx is for pinning a host key, which must not fail because one caller has left.
	ctx     context.Context
	signers signers
}

// hop is one sshd on the way. Its key is opened only to connect, since a passphrase makes that slow.
type hop struct {
	endpoint agent.Endpoint
	key      machine.KeySpec
}

// NewRouter returns a router that works until ctx ends.
func NewRouter(ctx context.Context, config Config) hosts.Router {
	r := &router{Config: config, ctx: ctx}
	return func(ctx context.Context, machineID string) (hosts.Route, error) {
		return store.Fetch(ctx, r.Store, func(tx *store.Tx) (hosts.Route, error) { return r.load(tx, machineID) })
	}
}

func (r *router) load(tx *store.Tx, machineID string) (hosts.Route, error) {
	stored, err := tx.Get(machineID)
	if err != nil {
		return hosts.Route{}, err
	}
	var hops []hop
	var settings []byte
	specs := stored.Spec.(*machine.Spec).Route()
	for i, spec := range specs {
		pinName := spec.Address
		if i == len(specs)-1 {
			pinName = machine.OwnPin
		}
		endpoint, err := r.endpoint(tx, machineID, pinName, spec)
		if err != nil {
			return hosts.Route{}, err
		}
		key, err := tx.Get(spec.PrivateKeyID)
		if err != nil {
			return hosts.Route{}, err
		}
		endpoint.Certificate, err = key.Spec.(*machine.KeySpec).UserCertificate()
		if err != nil {
			return hosts.Route{}, err
		}
		if pinName == machine.OwnPin {
			endpoint.HostNames = []string{stored.Metadata.Name, stored.Spec.(*machine.Spec).PrivateIPv4}
		}
		// A renewed certificate is no reason to end a connection.
		next := hop{endpoint: endpoint, key: key.Spec.(*machine.KeySpec).Pair()}
		hops = append(hops, next)
		settings = fmt.Appendf(settings, "%q %q %q %q\n", spec, next.key.PrivateKey, next.key.Passphrase, next.key.AgentKey)
	}
	return hosts.Route{
		Digest:  sha256.Sum256(settings),
		Connect: func(ctx context.Context) (hosts.Host, error) { return r.connect(ctx, hops) },
	}, nil
}

func (r *router) endpoint(tx *store.Tx, machineID, pinName string, spec machine.Hop) (agent.Endpoint, error) {
	endpoint := agent.Endpoint{Address: spec.Address, User: spec.User}
	known, err := machine.HostKey(tx, machineID, pinName, spec)
	if errors.Is(err, store.ErrNotFound) {
		endpoint.Pin = func(shown ssh.PublicKey) error {
			return r.Store.Write(r.ctx, func(tx *store.Tx) error {
				return tx.PinHostKey(machineID, pinName, machine.FormatPublicKey(shown))
			})
		}
		return endpoint, nil
	}
	if err != nil {
		return agent.Endpoint{}, err
	}
	key, isAuthority, err := machine.ParseHostTrust(known)
	if isAuthority {
		endpoint.HostAuthority = key
	} else {
		endpoint.HostKey = key
	}
	return endpoint, err
}

func (r *router) connect(ctx context.Context, hops []hop) (hosts.Host, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var endpoints []agent.Endpoint
	for _, hop := range hops {
		signer, err := r.signer(ctx, hop.key)
		if err != nil {
			return nil, err
		}
		hop.endpoint.Signer = signer
		endpoints = append(endpoints, hop.endpoint)
	}
	last := len(endpoints) - 1
	return r.Connect(ctx, endpoints[last], endpoints[:last]...)
}
