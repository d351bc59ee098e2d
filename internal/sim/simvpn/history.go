package simvpn

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim"
)

// Entry is a line of the keeper's history. Its times are Unix times.
type Entry struct {
	ID        string `json:"id"`
	User      string `json:"user"`
	Source    string `json:"source"`
	Began     int64  `json:"began"`
	Ended     int64  `json:"ended"`
	Received  int64  `json:"received"`
	Reason    string `json:"reason"`
	Attempts  int    `json:"attempts"`
	Displaced bool   `json:"displaced"`
}

// Note adds an entry to the machine's history.
func (p *Program) Note(m *sim.Machine, e Entry) {
	e.ID = p.hosts[m].log + "-" + e.ID
	line, _ := json.Marshal(e) // it has only texts and numbers
	p.Append(m, string(line)+"\n")
}

// Append adds any text to the machine's history.
func (p *Program) Append(m *sim.Machine, text string) { p.hosts[m].history += text }

func (h *host) historyFile() string { return h.log + "-sessions-00000001" }

func (h *host) listHistory() string {
	if h.oldKeeper {
		return ""
	}
	return fmt.Sprintf("history ./%s %d\n", h.historyFile(), len(h.history))
}

func (h *host) readHistory(vars hosts.Vars) (string, error) {
	offset, offsetErr := strconv.Atoi(vars["offset"])
	most, mostErr := strconv.Atoi(vars["most"])
	if err := errors.Join(offsetErr, mostErr); err != nil || vars["name"] != h.historyFile() {
		return "", err // the script ends in head, which succeeds
	}
	return h.history[offset:min(len(h.history), offset+most)], nil
}
