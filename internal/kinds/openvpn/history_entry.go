package openvpn

import (
	"encoding/json"
	"math"
	"strings"
	"time"

	"airlift.example/airlift/internal/store"
)

const longestText = 80

// entry is one line of the history, and the detail of a store.Activity. Its times are Unix times.
type entry struct {
	ID        string  `json:"id"`
	User      string  `json:"user"`
	Source    string  `json:"source"`
	Address   string  `json:"address,omitempty"`
	Began     float64 `json:"began"`
	Ended     float64 `json:"ended,omitempty"`
	Received  int64   `json:"received,omitempty"`
	Sent      int64   `json:"sent,omitempty"`
	Reason    string  `json:"reason,omitempty"`
	Attempts  int     `json:"attempts,omitempty"`
	Displaced bool    `json:"displaced,omitempty"`
}

// readEntries skips what a crash has cut short, and what no keeper would write.
func readEntries(lines []string) (entries []entry) {
	for _, line := range lines {
		var e entry
		if json.Unmarshal([]byte(line), &e) == nil && e.isSound() {
			entries = append(entries, e)
		}
	}
	return entries
}

func (e entry) isSound() bool {
	const latest = math.MaxUint32
	isPlain := func(text string) bool { return len(text) <= longestText && !strings.ContainsRune(text, 0) }
	plain := isPlain(e.ID) && isPlain(e.User) && isPlain(e.Source) && isPlain(e.Address) && isPlain(e.Reason)
	return e.ID != "" && plain && e.Began > 0 && e.Began < latest && e.Ended >= 0 && e.Ended < latest
}

func unixTime(seconds float64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(seconds * 1000)).UTC()
}

// logOf returns what an entry's id and its file's name begin with.
func logOf(name string) string {
	log, _, _ := strings.Cut(name, "-")
	return log
}

func entryOf(a store.Activity) (e entry) {
	_ = json.Unmarshal([]byte(a.Detail), &e) // put has written it
	return e
}
