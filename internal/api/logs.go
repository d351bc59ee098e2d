package api

import "time"

// The verbs that are posted to /KIND/ID/VERB and answered at once.
const (
	// VerbObserve asks for a fresh observation, which has ended once status.pendingObservation is gone.
	VerbObserve = "observe"
	VerbLogs    = "logs"
)

// MostLogLines is how many lines one reply has of each host.
const MostLogLines = 2000

// LogsRequest is the body of logs.
type LogsRequest struct {
	// Instance is an instance's id or its Machine's name. Without it, all hosts are read.
	Instance string `json:"instance,omitempty"`
	// Since is a duration, counted back on each host's own clock.
	Since string `json:"since,omitempty"`
	// Tail, if set, asks for only that many of each host's newest lines.
	Tail int `json:"tail,omitempty"`
	// Cursors are those of an earlier reply. A host that has one gives the lines that follow it.
	Cursors map[string]string `json:"cursors,omitempty"`
}

// Logs answers a LogsRequest.
type Logs struct {
	// Lines are in the order of their times, which are by each host's own clock.
	Lines   []LogLine         `json:"lines"`
	Cursors map[string]string `json:"cursors"`
	// More says that a host may have further lines already.
	More bool `json:"more,omitempty"`
	// Problems tell of the hosts that could not be read.
	Problems []string `json:"problems,omitempty"`
}

// LogLine is one entry of a host's journal.
type LogLine struct {
	Time    time.Time `json:"time"`
	Machine string    `json:"machine"`
	// Level is debug, info, warn or error, or a worse one that the program has named.
	Level   string `json:"level"`
	Message string `json:"message"`
}
