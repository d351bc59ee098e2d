package openvpn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

// The keeper writes the history to files on the host, as roles/openvpn/files/keeper/history.py describes. The store
// has a copy of each entry, and a cursor for each file. Reading changes nothing on the host, and is safe to repeat.

const (
	chunkBytes = 512 << 10
	// A pass reads few chunks, so that it stays short. mostChunks is more than a host can hold.
	chunksInAPass = 8
	mostChunks    = 256
	// hostTimeout is for a visit outside of a pass's observation.
	hostTimeout = 3 * time.Second
	longestText = 80
)

var historyFile = regexp.MustCompile(`^[0-9a-f]+-[a-z]+-[0-9]+$`)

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

// history copies that of one server's hosts to the store.
type history struct {
	*service.Env
	serverID string
	// told, if set, is called with each user whose status has changed.
	told func(*resource.Resource)
}

func (s *server) history() history {
	var byID map[string]*resource.Resource
	return history{Env: s.Env, serverID: s.Resource.Key(), told: func(current *resource.Resource) {
		if byID == nil {
			byID = s.usersByID()
		}
		if user, known := byID[current.Key()]; known {
			user.Status.Observed = current.Status.Observed
		}
	}}
}

// collectFrom reads what the host's last probe has listed. A failure of the host only puts that off, and one of the
// store ends the pass by itself. If it is the server's only host, the sessions that were open on any other have ended.
func (h history) collectFrom(ctx context.Context, host *service.Host, isOnly bool) {
	if host.Machine == nil || host.Fault != nil {
		return
	}
	files := filesIn(host.Facts)
	cursors, err := h.read(ctx, host.Conn(), files, chunksInAPass)
	if err == nil && isOnly {
		_ = h.forgetOthers(ctx, cursors, files)
	}
}

// collectAtLast is for hosts that are about to be wiped.
func (h history) collectAtLast(ctx context.Context, leaving []*service.Host) {
	for _, host := range leaving {
		if host.Machine != nil && host.Fault == nil {
			_, _ = h.visit(ctx, host.MachineID, mostChunks) // what cannot be read does not keep the host
		}
	}
}

// visit reads a host's history, and returns the facts of scripts/list_sessions.sh.
func (h history) visit(ctx context.Context, machineID string, chunks int) (service.Facts, error) {
	asking, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	conn, err := h.Connections.Get(asking, machineID)
	if err != nil {
		return nil, err
	}
	output, err := conn.Query(asking, scripts().Script("list_sessions", nil))
	if err != nil {
		return nil, err
	}
	facts := service.ParseFacts(output)
	_, err = h.read(ctx, conn, filesIn(facts), chunks)
	return facts, err
}

// filesIn returns the size of each file.
func filesIn(facts service.Facts) map[string]int64 {
	files := map[string]int64{}
	for _, line := range facts["history"] {
		name, text, _ := strings.Cut(strings.TrimPrefix(line, "./"), " ")
		if size, err := strconv.ParseInt(text, 10, 64); err == nil && historyFile.MatchString(name) {
			files[name] = size
		}
	}
	return files
}

// read returns the cursors as they were before.
func (h history) read(
	ctx context.Context, conn hosts.Host, files map[string]int64, chunks int,
) (map[string]int64, error) {
	cursors, err := store.Fetch(ctx, h.Store, func(tx *store.Tx) (map[string]int64, error) {
		return tx.ActivityCursors(h.serverID)
	})
	if err != nil {
		return nil, err
	}
	// In this order, an entry's end comes after its start.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for offset := cursors[name]; offset < files[name] && chunks > 0; chunks-- {
			text, err := readLines(ctx, conn, name, offset)
			if err != nil {
				return nil, err
			}
			if text == "" {
				break
			}
			if err := h.store(ctx, name, offset, text); err != nil {
				return nil, err
			}
			offset += int64(len(text))
		}
	}
	return cursors, nil
}

// readLines leaves a line that is still being written for later.
func readLines(ctx context.Context, conn hosts.Host, name string, offset int64) (string, error) {
	vars := hosts.Vars{"name": name, "offset": fmt.Sprint(offset), "most": strconv.Itoa(chunkBytes)}
	text, err := conn.Query(ctx, scripts().Script("read_history", vars))
	whole := text[:strings.LastIndex(text, "\n")+1]
	if whole == "" && len(text) >= chunkBytes {
		return text, err // no line is that long
	}
	return whole, err
}

// store does nothing if a pass or another request has been quicker.
func (h history) store(ctx context.Context, name string, offset int64, text string) error {
	return h.Store.Write(ctx, func(tx *store.Tx) error {
		cursors, err := tx.ActivityCursors(h.serverID)
		if err != nil || cursors[name] != offset {
			return err
		}
		if err := h.put(tx, readEntries(strings.Split(text, "\n"))); err != nil {
			return err
		}
		return tx.SetActivityCursor(h.serverID, name, offset+int64(len(text)))
	})
}

// forgetOthers drops the cursors of files that are gone, and ends the open sessions of the logs that are.
func (h history) forgetOthers(ctx context.Context, cursors, files map[string]int64) error {
	logs := map[string]bool{}
	for name := range files {
		logs[logOf(name)] = true
		delete(cursors, name)
	}
	if len(cursors) == 0 {
		return nil
	}
	return h.Store.Write(ctx, func(tx *store.Tx) error {
		open, err := tx.Activities(store.ActivityQuery{ResourceID: h.serverID, Ongoing: true, Limit: math.MaxInt32})
		if err != nil {
			return err
		}
		var lost []entry
		for _, a := range open {
			if e := entryOf(a); !logs[logOf(a.ID)] {
				e.Ended = max(e.Began, float64(time.Now().Unix()))
				e.Reason = leftItsHost
				lost = append(lost, e)
			}
		}
		for name := range cursors {
			if err := tx.DropActivityCursor(h.serverID, name); err != nil {
				return err
			}
		}
		return h.put(tx, lost)
	})
}

// leftItsHost is the reason for a session whose end no keeper has told.
const leftItsHost = "the server left its host"

func entryOf(a store.Activity) (e entry) {
	_ = json.Unmarshal([]byte(a.Detail), &e) // put has written it
	return e
}

// put stores the entries, and brings their users' presence into line.
func (h history) put(tx *store.Tx, entries []entry) error {
	byUser := map[string][]entry{}
	for _, e := range entries {
		byUser[e.User] = append(byUser[e.User], e)
	}
	for _, id := range slices.Sorted(maps.Keys(byUser)) {
		if err := h.putOfUser(tx, id, byUser[id]); err != nil {
			return err
		}
	}
	return nil
}

func (h history) putOfUser(tx *store.Tx, id string, entries []entry) error {
	user, err := tx.Get(id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	// A host cannot add to the history of what is not its server's.
	if user != nil && !isUserOf(user, h.serverID) {
		user = nil
		id = ""
	}
	for _, e := range entries {
		detail, err := json.Marshal(e)
		if err != nil {
			return err
		}
		err = tx.PutActivity(store.Activity{
			ID: e.ID, Resource: store.Party{ID: h.serverID}, Subject: store.Party{ID: id},
			Ended: unixTime(e.Ended), Detail: string(detail),
		})
		if err != nil {
			return err
		}
	}
	sessions := slices.DeleteFunc(entries, func(e entry) bool { return e.Attempts > 0 })
	if user == nil || resource.StatusOf[UserStatus](user) == nil || len(sessions) == 0 {
		return nil
	}
	return h.notePresence(tx, user, sessions)
}

func isUserOf(r *resource.Resource, serverID string) bool {
	spec, isUser := r.Spec.(*UserSpec)
	return isUser && resource.Key(spec.OpenVpnID) == serverID
}

func (h history) notePresence(tx *store.Tx, user *resource.Resource, sessions []entry) error {
	presence := &resource.StatusOf[UserStatus](user).Presence
	for _, e := range sessions {
		presence.LastSeen = unixTime(max(e.Began, e.Ended)).Truncate(time.Second)
		presence.Source = e.Source
		if e.Displaced {
			presence.LastConflict = &Conflict{presence.LastSeen, e.Source, user.Spec.(*UserSpec).Devices()}
		}
	}
	query := store.ActivityQuery{ResourceID: h.serverID, SubjectID: user.Key(), Ongoing: true, Limit: mostDevices}
	open, err := tx.Activities(query)
	if err != nil {
		return err
	}
	presence.Connected = new(len(open) > 0)
	var latest float64
	for _, a := range open {
		if e := entryOf(a); e.Began > latest {
			latest = e.Began
			presence.Source = e.Source
		}
	}
	if h.told != nil {
		tx.AfterCommit(func() { h.told(user) })
	}
	return tx.SetStatus(user)
}
