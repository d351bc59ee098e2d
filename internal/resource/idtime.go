package resource

import (
	"time"

	"github.com/oklog/ulid/v2"
)

// TimeOfID returns when NewID made an id, or the zero time for a text that is no id.
// It means nothing for an id that a caller chose.
func TimeOfID(id string) time.Time {
	parsed, err := ulid.ParseStrict(id)
	if err != nil {
		return time.Time{}
	}
	return parsed.Timestamp()
}
