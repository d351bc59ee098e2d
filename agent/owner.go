package agent

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The reasons for which a host refuses an Owner. Test for them with errors.Is.
var (
	ErrOtherOwner = errors.New("the host has another owner")
	ErrHostAhead  = errors.New("the host is ahead of the store")
)

// Owner says on whose behalf a host is changed. The host keeps the latest one as
// its owner mark, and refuses other owners and lower generations or epochs.
type Owner struct {
	// Installation and Resource are identifiers without white space.
	Installation string
	Resource     string
	// Generation counts the resource's specs.
	Generation int64
	// Epoch rises whenever another process takes over the work.
	Epoch int64
}

func (o Owner) words() []string {
	return []string{o.Installation, o.Resource, strconv.FormatInt(o.Generation, 10), strconv.FormatInt(o.Epoch, 10)}
}

func (o Owner) validate() error {
	if o == (Owner{}) || parseOwner("1 "+strings.Join(o.words(), " ")) != o {
		return errors.New("an Owner needs an Installation and a Resource, both without white space")
	}
	return nil
}

// parseOwner returns the zero Owner, which matches no owner, for a mark that it cannot read.
func parseOwner(mark string) Owner {
	var o Owner
	mark = strings.TrimSpace(mark)
	_, err := fmt.Sscanf(mark, "1 %s %s %d %d", &o.Installation, &o.Resource, &o.Generation, &o.Epoch)
	if err != nil {
		return Owner{}
	}
	return o
}

// checkMark explains why a host with this mark refuses o. The refusal itself is made by scripts/fence.sh.
func (o Owner) checkMark(mark Owner) error {
	switch {
	case mark == Owner{}:
		return needsOperator("%w: its owner mark is from a later Airlift, or damaged", ErrHostAhead)
	case mark.Installation != o.Installation || mark.Resource != o.Resource:
		cause := needsOperator("%w, resource %s of installation %s", ErrOtherOwner, mark.Resource, mark.Installation)
		return withRemedy(cause, "release it there, or if that is gone, delete "+ownerFile+" on the host")
	case mark.Generation > o.Generation || mark.Epoch > o.Epoch:
		return needsOperator("%w (generation %d and epoch %d, against %d and %d), so the store may be an old copy",
			ErrHostAhead, mark.Generation, mark.Epoch, o.Generation, o.Epoch)
	}
	return nil
}
