package resource

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// KindFolder is the one kind that the envelope knows, since metadata.folderId refers to it.
const KindFolder = "Folder"

const (
	// DefaultFolderID is the folder of a resource that names none. It is the same in
	// every installation, so that what `get` prints on one can be applied on another.
	DefaultFolderID = "00000000000000000000000001"
	// MaxFolderDepth bounds how folders nest.
	MaxFolderDepth = 32
)

// Kind describes the data of one kind of resource. Package registry adds what the kind does.
type Kind struct {
	Name string
	// Segment is the kind's part of a route.
	Segment string
	// Array is its field in a Group. A kind without one cannot be in a group.
	Array   string
	NewSpec func() Spec
	// NewStatus returns a pointer to a struct for Status.Observed. It is nil if the kind adds nothing to the status.
	NewStatus func() any

	// Hosted says that the kind runs on hosts, and so can be paused.
	Hosted bool
	// GrantsAccess says that whoever can change such a resource can gain rights, so a "*" in a policy does not cover it.
	GrantsAccess bool
	// KeepsHistory says that files outside of the store, such as snapshots, can outlive such a resource. The store
	// then remembers for good whose it was.
	KeepsHistory bool
	// NeverPruned says that such a resource is usually made by a command, so that no manifest is expected to list it.
	NeverPruned bool
	// BuiltIn, if set, returns the resources that every store begins with.
	BuiltIn func() []*Resource
	// Addresses, if set, returns a range that the store indexes, to find overlaps within a scope. It may be invalid,
	// for a resource that has no address yet.
	Addresses func(*Resource) (scope string, addresses netip.Prefix)
	// SetClaim is set for a kind that other resources claim. The store calls it on each resource that it reads, with
	// empty texts for one that is free.
	SetClaim func(r *Resource, holderID, purpose string)
}

// New returns an empty resource of the kind.
func (k Kind) New() *Resource {
	return &Resource{APIVersion: APIVersion, Kind: k.Name, Spec: k.NewSpec()}
}

// Kinds lists kinds so that each refers only to itself and to earlier ones.
type Kinds []Kind

// Find takes a kind's name or segment, in any case, singular or plural.
func (kinds Kinds) Find(text string) (Kind, error) {
	if rank := kinds.Rank(text); rank >= 0 {
		return kinds[rank], nil
	}
	if text == "" {
		return Kind{}, fmt.Errorf("is required; the kinds are %s", kinds.names())
	}
	wanted := strings.ReplaceAll(text, "-", "")
	for _, kind := range kinds {
		for _, form := range []string{kind.Name, kind.Name + "s", kind.Array, strings.ReplaceAll(kind.Segment, "-", "")} {
			if form != "" && strings.EqualFold(wanted, form) {
				return kind, nil
			}
		}
	}
	if err := kinds.NotOffered(text); err != nil {
		return Kind{}, err
	}
	return Kind{}, fmt.Errorf("unknown kind %.80q; the kinds are %s", text, kinds.names())
}

// Named is for a name that is known to be right. It returns the zero Kind for any other.
func (kinds Kinds) Named(name string) Kind {
	if rank := kinds.Rank(name); rank >= 0 {
		return kinds[rank]
	}
	return Kind{}
}

// Rank is a kind's place in the list, or -1.
func (kinds Kinds) Rank(name string) int {
	for i := range kinds {
		if kinds[i].Name == name {
			return i
		}
	}
	return -1
}

// Hosted returns the kinds that run on hosts.
func (kinds Kinds) Hosted() Kinds {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind Kind) bool { return !kind.Hosted })
}

func (kinds Kinds) names() string {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	return strings.Join(names, ", ")
}
