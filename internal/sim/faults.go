package sim

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Fault is a kind of thing that goes wrong.
type Fault string

// The faults.
const (
	NoFault Fault = "none"
	// Kill ends the daemon as kill -9 does. Another is started a second later.
	Kill Fault = "kill"
	// FailedWrite fails a commit of the store. Now and then the commit has taken effect all the same.
	FailedWrite Fault = "failed-write"
	// CutLink drops a host's packets for up to a minute.
	CutLink Fault = "cut-link"
	// Wipe empties a host's disk, if the programs can be expected to survive that.
	Wipe Fault = "wipe"
	// HungCall leaves a call unanswered until its deadline.
	HungCall Fault = "hung-call"
)

// Faults lists them all.
func Faults() []Fault { return []Fault{NoFault, Kill, FailedWrite, CutLink, Wipe, HungCall} }

const (
	// mostStrikes bounds the sweep through one step.
	mostStrikes = 24
	// hangTime stands in for the agent's limit on a script.
	hangTime = time.Minute
)

var errInjected = errors.New("the disk has failed")

// injector decides where the fault strikes. A point is a message to or from a host, or a commit of the store.
//
// A step is known by its text. A cut, a wipe or a hung call strikes each step once, at a seeded point. A kill or a
// failed write sweeps through it: each time that the step is begun anew it strikes at a later point, until the step
// gets past the point or has had its effect.
type injector struct {
	fault Fault
	// dense has the fault begin at each step's first point, and a sweep leave out none.
	dense bool
	// suspended counts the reasons why no fault may strike now.
	suspended int

	// next holds, by a step's text, how many points pass before the fault strikes it again.
	next    map[string]int
	strikes map[string]int
	// step is the one under way, and countdown the points that are left before the fault strikes it.
	step       step
	armed      bool
	countdown  int
	lastStrike time.Time

	failNext bool

	// begun and struck hold the names of steps.
	begun, struck map[string]bool
	// passes holds the Done channels of the contexts in which hosts were called.
	passes       map[<-chan struct{}]bool
	failedWrites []failedWrite
}

type step struct{ name, text string }

type failedWrite struct {
	ctx context.Context
	at  time.Time
}

// inject has the fault strike every step from now on.
func (w *World) inject(fault Fault, dense bool) {
	in := &w.injector
	in.stepEnds()
	in.fault = fault
	in.dense = dense
	in.armed = false
	in.next = map[string]int{}
	in.strikes = map[string]int{}
}

// FailNextWrite fails one commit of the store. A sweep can pass over a point, since the commits of other passes count
// too, so this is for one that must be hit. It is for use under the lock, outside of UnderFaults.
func (w *World) FailNextWrite() { w.injector.failNext = true }

func (in *injector) sweeps() bool { return in.fault == Kill || in.fault == FailedWrite }

func (w *World) stepBegins(begun step) {
	in := &w.injector
	in.stepEnds()
	w.Logf("step %s: %s", begun.name, begun.text)
	in.begun[begun.name] = true
	in.step = begun
	limit := 1
	if in.sweeps() {
		limit = mostStrikes
	}
	in.armed = in.fault != NoFault && in.strikes[begun.text] < limit
	if _, known := in.next[begun.text]; !known && !in.dense {
		in.next[begun.text] = w.random.IntN(3)
	}
	in.countdown = in.next[begun.text]
}

// stepEnds counts a step as covered if it had no point at all for the fault, as one that calls no host has for a cut.
func (in *injector) stepEnds() {
	if in.armed && in.dense && in.countdown == 0 && !in.sweeps() {
		in.struck[in.step.name] = true
	}
}

// due counts a point, and reports whether the fault is to strike there.
func (in *injector) due() bool {
	if !in.armed || in.suspended > 0 {
		return false
	}
	in.countdown--
	return in.countdown < 0
}

func (w *World) strike() {
	in := &w.injector
	w.Logf("FAULT %s at point %d of %q", in.fault, in.next[in.step.text], in.step.text)
	in.armed = false
	in.lastStrike = time.Now()
	in.struck[in.step.name] = true
	in.strikes[in.step.text]++
	in.next[in.step.text]++
	if !in.dense {
		in.next[in.step.text] += w.random.IntN(3)
	}
}

// atMessage is a point on the way to or from a machine, or with a nil machine the hosting command.
// It reports whether the message gets no answer.
func (w *World) atMessage(ctx context.Context, from *process, m *Machine) (hangs bool) {
	in := &w.injector
	if from == nil {
		return false
	}
	in.passes[ctx.Done()] = true
	needsMachine := in.fault == CutLink || in.fault == Wipe
	if in.fault == FailedWrite || needsMachine && m == nil || !from.alive() || !in.due() {
		return false
	}
	if in.fault == Wipe && slices.ContainsFunc(w.programs, func(p Program) bool { return !p.MayWipe(m) }) {
		return false // it stays due, for a host that can be spared
	}
	w.strike()
	switch in.fault {
	case Kill:
		from.kill()
	case CutLink:
		m.Cut(time.Duration(1+w.random.IntN(60)) * time.Second)
	case Wipe:
		m.Wipe()
	}
	return in.fault == HungCall
}

// atCommit is called in place of each commit of a daemon's store.
func (w *World) atCommit(ctx context.Context, from *process, commit func() error) error {
	takesEffect, fails := true, false
	w.Do(func() {
		w.commits++
		in := &w.injector
		if !from.alive() {
			takesEffect, fails = false, true
			return
		}
		if in.failNext {
			w.Logf("FAULT %s, on request", FailedWrite)
			in.failNext = false
			in.failedWrites = append(in.failedWrites, failedWrite{ctx: ctx, at: time.Now()})
			takesEffect, fails = false, true
			return
		}
		if !in.sweeps() || !in.due() {
			return
		}
		w.strike()
		fails = true
		takesEffect = !in.dense && w.random.IntN(3) == 0
		if in.fault == Kill {
			from.kill()
		} else if in.passes[ctx.Done()] {
			in.failedWrites = append(in.failedWrites, failedWrite{ctx: ctx, at: time.Now()})
		}
	})
	if takesEffect {
		if err := commit(); err != nil {
			return err
		}
	}
	if fails {
		return errInjected
	}
	return nil
}

// checkFailedWrites holds the daemon to its promise that a failed write ends the pass. The clock moves only when
// all goroutines wait, so by the next instant the pass has had its chance to end.
func (w *World) checkFailedWrites(change string) {
	in := &w.injector
	in.failedWrites = slices.DeleteFunc(in.failedWrites, func(f failedWrite) bool { return f.ctx.Err() != nil })
	for _, f := range in.failedWrites {
		if time.Now().After(f.at) {
			w.Violate("a pass went on after a failed write, and then came %q", change)
		}
	}
}

func hang(ctx context.Context) error {
	if err := sleep(ctx, hangTime); err != nil {
		return err
	}
	return context.DeadlineExceeded
}
