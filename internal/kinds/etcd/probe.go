package etcd

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

//go:embed probe.sh
var probeText string

// layout is the indents and comments, which need not cross the wire at every resync.
var layout = regexp.MustCompile(`(?m)^\t*(#.*\n)?`)

func (c *cluster) probeScript() string {
	return "data=" + c.dataDir() + "\n" + layout.ReplaceAllString(probeText, "")
}

// probe holds the lines of probe.sh: by their first word, the second.
type probe map[string]string

func parseProbe(output string) probe {
	facts := probe{}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 {
			facts[words[0]] = words[min(1, len(words)-1)]
		}
	}
	return facts
}

// readProbe fails if data that seems to be gone may only be late.
func (c *cluster) readProbe(m *member, facts probe) error {
	m.hasData, m.running, m.stale, m.open = facts["data"] != "", facts["running"] != "", facts["stale"] != "", facts["open"] != ""
	m.staged, m.mount = facts["staged"] != "", facts["mount"]
	m.written, _ = strconv.ParseInt(facts["data"], 10, 64) // 0 without data
	switch had := c.record.Seats[m.key].Mount; {
	case m.hasData || !m.Admitted && !m.Former:
		return nil
	case facts["unmounted"] != "":
		return fmt.Errorf("the disk of %s is not mounted; start %s", c.dataDir(), facts["unmounted"])
	case len(had) > len(m.mount):
		return fmt.Errorf("nothing is mounted at %s, which held the data; mount that disk, or an empty one", had)
	case facts["booting"] != "":
		return errors.New("the host is booting or shutting down, and shows no data yet")
	}
	return nil
}
