package etcd

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/internal/view"
)

// silenceLimit ends slow work, which has no other deadline. It allows for one fsync of a large file.
const silenceLimit = 90 * time.Second

// meter follows slow work. It is safe for concurrent use.
type meter struct {
	mu          sync.Mutex
	done, total int64
	began       time.Time
	// phase, if set, says what is being done before the transfer proper.
	phase   string
	silence *time.Timer
}

// guard runs work in a context that ends once the meter has not moved for silenceLimit.
func (m *meter) guard(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silent := fmt.Errorf("nothing has moved for %s", silenceLimit)
	timer := time.AfterFunc(silenceLimit, func() { cancel(silent) })
	defer timer.Stop()
	m.mu.Lock()
	m.silence = timer
	m.mu.Unlock()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// begin starts a phase of so many bytes.
func (m *meter) begin(phase string, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.phase = phase
	m.total = total
	m.done = 0
	m.began = time.Now()
}

// Write counts the bytes. Call it only within guard.
func (m *meter) Write(p []byte) (int, error) {
	m.advance(int64(len(p)))
	return len(p), nil
}

func (m *meter) advance(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += bytes
	m.silence.Reset(silenceLimit)
}

func (m *meter) read() (done, total int64, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.total == 0 {
		return 0, 0, ""
	}
	return m.done, m.total, m.phase + describeProgress(m.done, m.total, time.Since(m.began))
}

// describeProgress estimates the rest from the average rate so far.
func describeProgress(done, total int64, elapsed time.Duration) string {
	if done >= total {
		return view.Size(done) + ", nearly done"
	}
	text := fmt.Sprintf("%s of %s", view.Size(done), view.Size(total))
	if done < leastTransfer || elapsed < time.Second {
		return text
	}
	left := time.Duration(float64(elapsed) * float64(total-done) / float64(done))
	if left < 2*time.Minute {
		return fmt.Sprintf("%s, about %d s left", text, (left/(5*time.Second)+1)*5)
	}
	return fmt.Sprintf("%s, about %.0f min left", text, left.Minutes())
}

// workReport is one line of run_watched in scripts/watched.sh.
type workReport struct{ bytes, ticks int64 }

func parseWorkReport(line string) (report workReport, ok bool) {
	rest, ok := strings.CutPrefix(line, "working ")
	_, _ = fmt.Sscan(rest, &report.bytes, &report.ticks) // a path that is not there yet has no size
	return report, ok
}

// watchedOutput takes the output of a script that uses run_watched. It moves the meter whenever the work has advanced,
// and keeps the last of the other lines.
type watchedOutput struct {
	meter    *meter
	partial  []byte
	last     workReport
	lastLine string
}

func (w *watchedOutput) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	for {
		line, rest, whole := bytes.Cut(w.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		report, isReport := parseWorkReport(string(line))
		if !isReport {
			w.lastLine = string(line)
		} else if report != w.last {
			w.last = report
			w.meter.advance(0)
		}
		w.partial = rest
	}
}
