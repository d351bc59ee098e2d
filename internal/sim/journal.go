package sim

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/hosts"
)

// logs stands in for journalctl. A line's cursor is its number, and so is its time in seconds.
func (m *Machine) logs(script hosts.Script) string {
	after := 0
	for _, arg := range script.Args {
		if cursor, ok := strings.CutPrefix(arg, "--after-cursor="); ok {
			after, _ = strconv.Atoi(cursor) // a cursor that is no number gives all
		}
	}
	var lines []string
	for i := after; i < len(m.Journal); i++ {
		number := strconv.Itoa(i + 1)
		entry := map[string]string{"__CURSOR": number, "__REALTIME_TIMESTAMP": number + "000000", "MESSAGE": m.Journal[i]}
		text, _ := json.Marshal(entry) // it has only texts
		lines = append(lines, string(text)+"\n")
	}
	if slices.Contains(script.Args, "--reverse") {
		slices.Reverse(lines)
	}
	limit, _ := strconv.Atoi(script.Vars["lines"]) // the daemon always sets it
	return strings.Join(lines[:min(limit, len(lines))], "")
}
