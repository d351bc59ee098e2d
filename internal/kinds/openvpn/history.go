package openvpn

import (
	"context"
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
)

var historyFile = regexp.MustCompile(`^[0-9a-f]+-[a-z]+-[0-9]+$`)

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
