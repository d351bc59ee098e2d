package iam

import (
	"cmp"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func admitFolder(c *admission.Change) error {
	for depth, at := 1, c.New.Metadata.FolderID; at != ""; depth++ {
		if resource.Key(at) == c.New.Key() {
			c.Add("metadata.folderId", "a folder cannot be inside itself")
			return nil
		}
		if depth >= resource.MaxFolderDepth {
			c.Add("metadata.folderId", "folders nest %d deep at most", resource.MaxFolderDepth)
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

func admitToken(c *admission.Change) error {
	if c.Old == nil {
		return nil
	}
	token := c.New.Spec.(*TokenSpec)
	old := c.Old.Spec.(*TokenSpec)
	if resource.Key(token.UserID) != resource.Key(old.UserID) {
		c.Add("spec.userId", "cannot change; create another token")
	}
	if !c.Whole {
		token.ExpiresAt = cmp.Or(token.ExpiresAt, old.ExpiresAt)
	}
	return nil
}

func checkFolderDelete(_ *store.Tx, _ access.Rights, r *resource.Resource, _ bool) error {
	if r.Key() == resource.DefaultFolderID {
		return admission.Refuse(admission.InUse, "%s is the default folder, which cannot be deleted", r)
	}
	return nil
}

// checkedPolicies holds the faults of each content, or nil.
type checkedPolicies struct{ faults map[string]error }

// preparePolicy compiles the policy's expressions, which is slow.
func preparePolicy(kinds resource.Kinds, p *admission.Preparation, r *resource.Resource) {
	checked := admission.ResultsOf[checkedPolicies](p.Results)
	if checked.faults == nil {
		checked.faults = map[string]error{}
	}
	content := r.Spec.(*PolicySpec).Content
	p.Later(func() { checked.faults[content] = access.Check(kinds, content) })
}

func admitPolicy(c *admission.Change) error {
	faults, checked := admission.ResultsOf[checkedPolicies](c.Results).faults[c.New.Spec.(*PolicySpec).Content]
	if !checked {
		c.Add("spec", admission.ChangedMeanwhile)
	}
	if faults != nil {
		for fault := range strings.SplitSeq(faults.Error(), "\n") {
			c.Add("spec.content", "%s", fault)
		}
	}
	return nil
}
