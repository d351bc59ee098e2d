package admission

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
)

const maxFolderDepth = 32

func (s *Service) rule(kind string) Rule {
	switch kind {
	case resource.KindFolder:
		return admitFolder
	case resource.KindAccessPolicy:
		return admitPolicy
	case resource.KindUserToken:
		return admitToken
	case resource.KindSSHPrivateKey:
		return admitKey
	case resource.KindVpc:
		return admitVpc
	case resource.KindVpcSubnet:
		return s.admitSubnet
	case resource.KindMachine:
		return admitMachine
	}
	if rule, ok := s.Rules[kind]; ok {
		return rule
	}
	return func(*Change) error { return nil }
}

func admitFolder(c *Change) error {
	for depth, at := 1, c.New.Metadata.FolderID; at != ""; depth++ {
		if resource.Key(at) == c.New.Key() {
			c.Add("metadata.folderId", "a folder cannot be inside itself")
			return nil
		}
		if depth >= maxFolderDepth {
			c.Add("metadata.folderId", "folders nest %d deep at most", maxFolderDepth)
			return nil
		}
		parent, err := c.Tx.Get(at)
		if err != nil {
			return err
		}
		at = parent.Metadata.FolderID
	}
	return nil
}

func admitPolicy(c *Change) error {
	faults, checked := c.prepared.policies[c.New.Spec.(*resource.AccessPolicy).Content]
	if !checked {
		c.Add("spec", changedMeanwhile)
	}
	if faults != nil {
		for fault := range strings.SplitSeq(faults.Error(), "\n") {
			c.Add("spec.content", "%s", fault)
		}
	}
	return nil
}

func admitToken(c *Change) error {
	if c.Old == nil {
		return nil
	}
	token, old := c.New.Spec.(*resource.UserToken), c.Old.Spec.(*resource.UserToken)
	if resource.Key(token.UserID) != resource.Key(old.UserID) {
		c.Add("spec.userId", "cannot change; create another token")
	}
	if !c.Whole {
		token.ExpiresAt = cmp.Or(token.ExpiresAt, old.ExpiresAt)
	}
	return nil
}

func admitKey(c *Change) error {
	key, old := c.New.Spec.(*resource.SSHPrivateKey), &resource.SSHPrivateKey{}
	if c.Old != nil {
		old = c.Old.Spec.(*resource.SSHPrivateKey)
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
		key.PrivateKey, key.Passphrase = "", ""
	}
	if c.Old != nil && *key == *old {
		c.New.Status.KeyStatus = c.Old.Status.KeyStatus
		return nil
	}
	if len(c.Problems) > 0 {
		return nil
	}
	opened := c.prepared.publicKey(*key)
	if opened.err != nil {
		path, problem, _ := strings.Cut(opened.err.Error(), ": ")
		c.Add(path, "%s", problem)
		return nil
	}
	c.New.Status.KeyStatus = &resource.KeyStatus{PublicKey: opened.publicKey}
	if c.Old == nil || c.New.Status.PublicKey == c.Old.Status.PublicKey {
		return nil
	}
	return checkKeyOfClaimedMachines(c)
}

// OnlyIfUnused refuses a change on which addresses and firewall rules already rest.
func (c *Change) OnlyIfUnused(path string) error {
	referrers, err := c.Tx.Referrers(c.New.Key())
	if len(referrers) > 0 {
		c.Add(path, "cannot change while it is used by %s", nameSome(c.Rights, referrers))
	}
	return err
}

func admitMachine(c *Change) error {
	machine := c.New.Spec.(*resource.Machine)
	if c.Old != nil {
		old := c.Old.Spec.(*resource.Machine)
		keepHostKeys(&machine.SSH, old.SSH)
		if err := checkClaimedMachine(c); err != nil {
			return err
		}
	}
	subnet, err := c.Tx.Get(machine.VpcSubnetID)
	if err != nil {
		return err
	}
	if within := subnet.Spec.(*resource.VpcSubnet).Range(); !within.Contains(netip.MustParseAddr(machine.PrivateIPv4)) {
		c.Add("spec.privateIpv4", "%s is not inside %s, the range of %s", machine.PrivateIPv4, within, c.Rights.Name(subnet))
	}
	others, err := c.Tx.Overlapping(c.New)
	for _, other := range others {
		c.Add("spec.privateIpv4", "%s is already the address of %s", machine.PrivateIPv4, c.Rights.Name(other))
	}
	return err
}

func keepHostKeys(next *resource.SSH, old resource.SSH) {
	next.HostKey = cmp.Or(next.HostKey, old.HostKey)
	for i := range next.Jump {
		for _, hop := range old.Jump {
			if hop.Address == next.Jump[i].Address {
				next.Jump[i].HostKey = cmp.Or(next.Jump[i].HostKey, hop.HostKey)
			}
		}
	}
}

func nameSome(rights access.Rights, resources []*resource.Resource) string {
	const named = 3
	text := rights.Name(resources[0])
	for _, r := range resources[1:min(named, len(resources))] {
		text += ", " + rights.Name(r)
	}
	if len(resources) > named {
		text += fmt.Sprintf(" and %d more", len(resources)-named)
	}
	return text
}
