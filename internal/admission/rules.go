package admission

import (
	"fmt"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Rules are one kind's part in admission. Each is optional.
type Rules struct {
	// Prepare schedules the checks that are too slow for the store's write lock, such as opening a key.
	Prepare func(*Preparation, *resource.Resource) error
	// Admit fills in defaults, and checks what depends on other resources or on the bundle. It runs only on a resource
	// that is valid by itself and whose references are resolved. Broken rules go in the Change; its error is the store's.
	Admit func(*Change) error
	// CheckDelete may fail with a *Refusal. Admission itself refuses to delete what is protected or still used.
	CheckDelete func(tx *store.Tx, rights access.Rights, r *resource.Resource, abandon bool) error
	// CanAbandon says that CheckDelete knows what to do with Deletion.Abandon, which is refused otherwise.
	CanAbandon bool
	// AfterDelete runs in the transaction that has accepted a delete.
	AfterDelete func(*store.Tx, *resource.Resource) error
	// Verbs holds the operations beside pause and resume.
	Verbs map[string]Verb
}

// NewGeneration has a stored resource reconciled anew, because something that it depends on has changed.
// It stays its last submitter's, with whose rights it claims VMs.
func (s *Service) NewGeneration(tx *store.Tx, r *resource.Resource) error {
	r.Metadata.Generation++
	tx.AfterCommit(func() { s.Accepted(r) })
	return tx.Put(r, r.Status.LastChangeRequest.CreatedByUser)
}

// OnlyIfUnused refuses a change on which addresses and firewall rules already rest.
func (c *Change) OnlyIfUnused(path string) error {
	referrers, err := c.Tx.Referrers(c.New.Key())
	if len(referrers) > 0 {
		c.Add(path, "cannot change while it is used by %s", nameSome(c.Rights, referrers))
	}
	return err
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
