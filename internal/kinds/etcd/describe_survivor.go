package etcd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// DescribeSurvivor tells how current an instance's data is and, while no member serves, that of each other survivor.
func DescribeSurvivor(r *resource.Resource, id string) (string, error) {
	survivors := survivorsOf(r)
	at := slices.IndexFunc(survivors, func(i InstanceStatus) bool {
		return resource.Key(i.ID) == resource.Key(id)
	})
	if at < 0 {
		return "", fmt.Errorf("%s has no instance %q that was seen with its data; see `airlift describe etcd %s`",
			r, id, r.Metadata.ID)
	}
	best := survivors[0]
	text := fmt.Sprintf("the data of instance %s, which %s", id, describeLag(survivors[at], best))
	if survivors[at].Health == Healthy || best.Health == Healthy {
		return text, nil
	}
	var others []string
	for i, other := range survivors {
		if i != at {
			others = append(others, other.ID+" "+describeLag(other, best))
		}
	}
	if len(others) > 0 {
		text += " (" + strings.Join(others, "; ") + ")"
	}
	return text, nil
}

// survivorsOf returns the instances that were seen with their data: voters first, and of those the newest first.
func survivorsOf(r *resource.Resource) []InstanceStatus {
	instances := slices.Clone(resource.StatusOrZero[Status](r).Instances)
	survivors := slices.DeleteFunc(instances, func(i InstanceStatus) bool {
		return i.Health != Healthy && i.LastWrite.IsZero()
	})
	rank := func(i InstanceStatus) int {
		switch {
		case i.Role == "learner":
			return 2
		case i.Health != Healthy:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(survivors, func(a, b InstanceStatus) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.RaftIndex, a.RaftIndex))
	})
	return survivors
}

func describeLag(survivor, best InstanceStatus) string {
	switch {
	case survivor.Role == "learner":
		return "has not finished joining, and may lack any key"
	case survivor.Health == Healthy:
		return "is current"
	case best.Health == Healthy:
		return "does not serve, and lacks what the others have written since"
	case survivor.RaftIndex == 0:
		return "is behind by an unknown amount"
	case survivor.RaftIndex == best.RaftIndex:
		return fmt.Sprintf("is the newest known, at raft index %d", survivor.RaftIndex)
	case survivor.RaftIndex == best.RaftIndex-1:
		return "is 1 raft entry behind " + best.ID
	}
	return fmt.Sprintf("is %d raft entries behind %s", best.RaftIndex-survivor.RaftIndex, best.ID)
}
