package etcd

import (
	"cmp"
	"time"

	"airlift.example/airlift/internal/resource"
)

const (
	// These are etcd's own rules.
	heartbeatsPerElection = 5
	longestElection       = 50 * time.Second

	shortestHeartbeat = 10 * time.Millisecond
	shortestRetention = time.Minute
	// etcd warns of a larger request, which would also hold up the leader's heartbeats.
	largestRequestKiB = 10 << 10
)

// Tuning holds the settings of etcd that a site may need to change. Each that is absent has its default.
type Tuning struct {
	HeartbeatInterval string `json:"heartbeatInterval,omitempty"`
	ElectionTimeout   string `json:"electionTimeout,omitempty"`
	HistoryRetention  string `json:"historyRetention,omitempty"`
	MaxRequestKiB     int    `json:"maxRequestKiB,omitempty"`
	// DisableDefragmentation leaves defragmenting to the operator, also under the alarm NOSPACE.
	DisableDefragmentation bool `json:"disableDefragmentation,omitempty"`
}

// tuning fills in the defaults.
func (e *Spec) tuning() Tuning {
	t := *cmp.Or(e.Tuning, &Tuning{})
	t.HeartbeatInterval = cmp.Or(t.HeartbeatInterval, "100ms")
	t.ElectionTimeout = cmp.Or(t.ElectionTimeout, "1s")
	t.HistoryRetention = cmp.Or(t.HistoryRetention, "1h")
	t.MaxRequestKiB = cmp.Or(t.MaxRequestKiB, 1536)
	return t
}

func (t Tuning) validate(p *resource.Problems) {
	heartbeat := durationOf(t.HeartbeatInterval)
	election := durationOf(t.ElectionTimeout)
	switch {
	case heartbeat < shortestHeartbeat:
		const problem = "%q is not a time of at least %s, such as 250ms"
		p.Add("spec.tuning.heartbeatInterval", problem, t.HeartbeatInterval, shortestHeartbeat)
	case election <= 0 || election > longestElection:
		const problem = "%q is not a time of up to %s, such as 2500ms"
		p.Add("spec.tuning.electionTimeout", problem, t.ElectionTimeout, longestElection)
	case election/heartbeatsPerElection < heartbeat:
		const problem = "is %s, and must be at least %d times the heartbeatInterval of %s"
		p.Add("spec.tuning.electionTimeout", problem, election, heartbeatsPerElection, heartbeat)
	}
	if durationOf(t.HistoryRetention) < shortestRetention {
		p.Add("spec.tuning.historyRetention", "%q is not a time of at least 1m, such as 30m or 72h", t.HistoryRetention)
	}
	if t.MaxRequestKiB < 0 || t.MaxRequestKiB > largestRequestKiB {
		p.Add("spec.tuning.maxRequestKiB", "%d is not from 1 to %d", t.MaxRequestKiB, largestRequestKiB)
	}
}

// durationOf is zero for a text that is no duration.
func durationOf(text string) time.Duration {
	duration, _ := time.ParseDuration(text)
	return duration
}
