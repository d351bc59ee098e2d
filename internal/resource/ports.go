package resource

import (
	"encoding/json"
	"strconv"
	"strings"
)

const lastPort = 65535

// Ports is one port, or a range such as 8000-8100. JSON may give the first as a number.
type Ports string

// UnmarshalJSON keeps any other value as text, so that CheckPorts can name it with its path.
func (p *Ports) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(p)) != nil {
		*p = Ports(data)
	}
	return nil
}

// Bounds returns the first and the last port, or zeros if the text is neither a port nor a range.
func (p Ports) Bounds() (first, last int) {
	from, to, isRange := strings.Cut(string(p), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(strings.TrimSpace(from))
	last, lastErr := strconv.Atoi(strings.TrimSpace(to))
	if firstErr != nil || lastErr != nil || first < 1 || last < first || last > lastPort {
		return 0, 0
	}
	return first, last
}

// CheckPorts requires a port or a range of them.
func (p *Problems) CheckPorts(path string, ports Ports) {
	if first, _ := ports.Bounds(); first == 0 {
		p.Add(path, "%.80q is neither a port from 1 to %d nor a range such as 8000-8100", ports, lastPort)
	}
}

// JoinPorts is strings.Join for ports.
func JoinPorts(all []Ports, separator string) string {
	texts := make([]string, len(all))
	for i, ports := range all {
		texts[i] = string(ports)
	}
	return strings.Join(texts, separator)
}
