package hosts

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// JournalQuery chooses entries of a host's journal.
type JournalQuery struct {
	Units []string
	// Limit is the most entries to read: the oldest that match, or with Newest the newest.
	Limit  int
	Newest bool
	// Since, unless 0, leaves out older entries. After, a cursor, takes its place.
	Since time.Duration
	After string
}

// JournalEntry is one line that a unit has printed, or that systemd has logged of it.
type JournalEntry struct {
	Cursor string
	Time   time.Time
	// Priority is syslog's, from 0 for an emergency to 7 for debugging.
	Priority int
	Message  string
}

// ReadJournal returns the entries, oldest first.
func ReadJournal(ctx context.Context, host Host, q JournalQuery) ([]JournalEntry, error) {
	var args []string
	for _, unit := range q.Units {
		args = append(args, "--unit="+unit)
	}
	switch {
	case q.After != "":
		args = append(args, "--after-cursor="+q.After)
	case q.Since > 0:
		args = append(args, fmt.Sprintf("--since=-%ds", q.Since/time.Second))
	}
	// What --lines means together with --since depends on systemd's version.
	if q.Newest {
		args = append(args, "--reverse")
	}
	output, err := host.Query(ctx, scripts().Script("logs", Vars{"lines": strconv.Itoa(q.Limit)}, args...))
	if err != nil {
		return nil, err
	}
	var entries []JournalEntry
	for line := range strings.Lines(output) {
		// The last line may have been cut off.
		if entry, ok := parseJournalEntry(line); ok {
			entries = append(entries, entry)
		}
	}
	if q.Newest {
		slices.Reverse(entries)
	}
	return entries, nil
}

func parseJournalEntry(line string) (JournalEntry, bool) {
	const info = 6
	fields := struct {
		Cursor       string          `json:"__CURSOR"`
		Microseconds int64           `json:"__REALTIME_TIMESTAMP,string"`
		Priority     int             `json:"PRIORITY,string"`
		Message      json.RawMessage `json:"MESSAGE"`
	}{Priority: info}
	if json.Unmarshal([]byte(line), &fields) != nil {
		return JournalEntry{}, false
	}
	entry := JournalEntry{
		Cursor:   fields.Cursor,
		Time:     time.UnixMicro(fields.Microseconds).UTC(),
		Priority: fields.Priority,
	}
	if json.Unmarshal(fields.Message, &entry.Message) == nil {
		return entry, true
	}
	// A message that is not printable text comes as a list of its bytes.
	var raw []byte
	err := json.Unmarshal(fields.Message, &raw)
	entry.Message = string(raw)
	return entry, err == nil
}
