package machine

import (
	"encoding/pem"
	"errors"
	"reflect"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
)

// maxKeyBytes has room for an RSA key of 16384 bits. The work of parsing grows with the cube of the size.
const maxKeyBytes = 12 << 10

// openedKeys holds the keys of one submission. A passphrase makes opening one too slow for the store's write lock.
type openedKeys struct {
	byKey map[KeySpec]openedKey
	// wrongPassphrase says that the keys after that one were not tried.
	wrongPassphrase bool
}

type openedKey struct {
	publicKey string
	// err begins with the field at fault.
	err error
}

// prepareKey opens what the key will be once it has inherited the secrets that it leaves out, unless that is stored.
func prepareKey(p *admission.Preparation, r *resource.Resource) error {
	given := r.Spec.(*KeySpec).Pair()
	if given.AgentKey != "" {
		return nil
	}
	stored, ambiguous, err := p.StoredVersions(r)
	if err != nil {
		return err
	}
	opened := admission.ResultsOf[openedKeys](p.Results)
	if len(stored) == 0 || ambiguous {
		p.Later(func() { opened.open(given) })
	}
	for _, old := range stored {
		merged := given
		admission.InheritSecrets(&merged, old.Spec)
		if merged != old.Spec.(*KeySpec).Pair() && merged.PrivateKey != "" {
			p.Later(func() { opened.open(merged) })
		}
	}
	return nil
}

// open tries no key after one that a passphrase has failed to open, since the request is refused anyway.
func (o *openedKeys) open(key KeySpec) {
	if _, known := o.byKey[key]; known || o.wrongPassphrase {
		return
	}
	if o.byKey == nil {
		o.byKey = map[KeySpec]openedKey{}
	}
	o.byKey[key] = openKey(key)
	o.wrongPassphrase = errors.Is(o.byKey[key].err, ErrPassphrase)
}

func openKey(key KeySpec) openedKey {
	if block, _ := pem.Decode([]byte(key.PrivateKey)); block != nil && len(block.Bytes) > maxKeyBytes {
		return openedKey{err: errors.New("spec.privateKey: is too large; use a key of at most 16384 bits")}
	}
	public, err := key.PublicKey()
	if err != nil {
		return openedKey{err: err}
	}
	return openedKey{publicKey: FormatPublicKey(public)}
}

// get does only quick work.
func (o *openedKeys) get(key KeySpec) openedKey {
	if opened, known := o.byKey[key]; known {
		return opened
	}
	switch {
	case key.AgentKey != "" || key.PrivateKey == "":
		return openKey(key)
	case o.wrongPassphrase:
		return openedKey{err: errors.New("spec.privateKey: was not tried, since the passphrase of another key is wrong")}
	}
	return openedKey{err: errors.New("spec: " + admission.ChangedMeanwhile)}
}

func admitKey(c *admission.Change) error {
	key := c.New.Spec.(*KeySpec)
	old := &KeySpec{}
	if c.Old != nil {
		old = c.Old.Spec.(*KeySpec)
	}
	switch {
	case key.AgentKey == "" && key.PrivateKey == "":
		key.AgentKey = old.AgentKey
	case key.AgentKey == "":
	case key.PrivateKey != old.PrivateKey:
		c.Add("spec.agentKey", "cannot be given together with privateKey")
	// A public key is no secret, so knowing it cannot be what grants the use of the daemon's agent.
	case key.AgentKey != old.AgentKey && !c.Rights.AllowEverywhere(access.Use):
		c.Add("spec.agentKey", `needs the action use on "*" without a condition, since the agent's keys are the daemon's own`)
	default:
		key.PrivateKey = ""
		key.Passphrase = ""
	}
	if len(c.Problems) > 0 {
		return nil
	}
	var before string
	if c.Old != nil {
		before = resource.StatusOrZero[KeyStatus](c.Old).PublicKey
	}
	opened := openedKey{publicKey: before}
	if c.Old == nil || key.Pair() != old.Pair() {
		opened = admission.ResultsOf[openedKeys](c.Results).get(key.Pair())
	}
	if opened.err != nil {
		path, problem, _ := strings.Cut(opened.err.Error(), ": ")
		c.Add(path, "%s", problem)
		return nil //nolint:nilerr // it is a problem of the request, and no failure to admit it
	}
	if key.Certificate == nil && !c.Whole && opened.publicKey == before {
		key.Certificate = old.Certificate
	}
	admitCertificate(c, key, opened.publicKey)
	// A certificate can name another command or destination, just as a key can.
	if c.Old == nil || opened.publicKey == before && reflect.DeepEqual(key.Certificate, old.Certificate) {
		return nil
	}
	return checkKeyOfClaimedMachines(c)
}

func admitCertificate(c *admission.Change, key *KeySpec, publicKey string) {
	if key.Certificate != nil && *key.Certificate == "" {
		key.Certificate = nil
	}
	status, err := key.statusOf(publicKey)
	if err != nil {
		c.Add("spec.certificate", "%s", err)
		return
	}
	c.New.Status.Observed = status
}
