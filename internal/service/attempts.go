package service

import "time"

// Limit bounds the repeats of a step in one pass, so that one that does not help cannot go on for ever.
// The zero Limit allows a step once.
type Limit struct {
	Times int
	// Within, if set, allows any number of tries for so long after the first, in place of Times.
	Within time.Duration
}

type attemptKey struct{ step, target string }

type attempt struct {
	first time.Time
	count int
}

// attempts is the one guard against repeats.
type attempts map[attemptKey]attempt

func (a attempts) exhausted(key attemptKey, limit Limit) bool {
	tried, ok := a[key]
	switch {
	case !ok:
		return false
	case limit.Within > 0:
		return time.Since(tried.first) > limit.Within
	}
	return tried.count >= limit.Times
}

func (a attempts) count(key attemptKey) {
	tried, ok := a[key]
	if !ok {
		tried.first = time.Now()
	}
	tried.count++
	a[key] = tried
}

// allow counts a try, unless the limit has been reached.
func (a attempts) allow(key attemptKey, limit Limit) bool {
	if a.exhausted(key, limit) {
		return false
	}
	a.count(key)
	return true
}

// Attempts returns how often the pass has begun a step on a target.
func (p *Pass) Attempts(step, target string) int { return p.attempts[attemptKey{step, target}].count }

// ForgetAttempts is for a step that may rightly be due again, since another has undone it.
func (p *Pass) ForgetAttempts(step, target string) { delete(p.attempts, attemptKey{step, target}) }
