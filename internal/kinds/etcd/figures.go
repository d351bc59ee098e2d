package etcd

import (
	"context"
	"time"
)

// fsyncPeriod is the least time that a judgement of the disk covers. It covers at most twice that.
const fsyncPeriod = 5 * time.Minute

// figures are a member's metrics, if it has told them.
type figures struct {
	Metrics
	known bool
}

// observeFigures needs no login and no quorum, so it also tells of a learner and of a member that does not serve.
func (c *cluster) observeFigures(ctx context.Context, m *member) {
	told, err := c.dialer.Metrics(ctx, m.endpoint(metricsPort(), c.anonymously()))
	m.figures = figures{Metrics: told, known: err == nil}
}

// largestDatabase is what a new copy of the data may take.
func (c *cluster) largestDatabase() (largest int64) {
	for _, m := range c.members {
		largest = max(largest, m.figures.DBSize)
	}
	return largest
}

// lagOf counts the entries that the member has yet to apply.
func (c *cluster) lagOf(own *member) uint64 {
	newest := own.figures.AppliedIndex
	for _, m := range c.members {
		newest = max(newest, m.figures.AppliedIndex)
	}
	return newest - own.figures.AppliedIndex
}

// fsyncWindow turns the counts since a process began into those of the last minutes.
type fsyncWindow struct {
	run          string
	older, newer Fsyncs
	newerAt      time.Time
}

// recentFsyncs also moves the member's window on.
func (c *cluster) recentFsyncs(m *member) Fsyncs {
	if !m.figures.known {
		return Fsyncs{}
	}
	now := m.figures.Fsyncs
	window, seenBefore := c.memory.fsyncs[m.key]
	switch {
	// What an old process did before this daemon's first look may be long ago.
	case !seenBefore && m.uptime() > 2*fsyncPeriod:
		window = fsyncWindow{run: m.runID(), older: now, newer: now, newerAt: time.Now()}
	case window.run != m.runID() || now.All < window.newer.All:
		window = fsyncWindow{run: m.runID(), newer: now, newerAt: time.Now()}
	case time.Since(window.newerAt) >= fsyncPeriod:
		window = fsyncWindow{run: window.run, older: window.newer, newer: now, newerAt: time.Now()}
	}
	if c.memory.fsyncs == nil {
		c.memory.fsyncs = map[string]fsyncWindow{}
	}
	c.memory.fsyncs[m.key] = window
	return Fsyncs{All: now.All - window.older.All, Slow: now.Slow - window.older.Slow}
}
