package simetcd

import (
	"cmp"
	"fmt"
	"time"

	"airlift.example/airlift/internal/sim"
)

// trouble is what can be wrong with a host, beside its data.
type trouble struct {
	full, misowned bool
	// free is the room on a disk that is not full, or 0 for plenty.
	free int64
	// slowDisk says that each fsync is slow.
	slowDisk bool
	// damagesAll says that any data that etcd gets here is damaged at once, as with bad memory.
	damagesAll bool
	// exitsSlowly says that a failing etcd is found running, in one of systemd's tries.
	exitsSlowly bool
	// failure is what etcd said at the last try, while systemd keeps restarting it, and failingSince when that began.
	failure      string
	failingSince time.Time
}

// obstacle is what etcd would say as it exits, or "" if it can run.
func (p *Program) obstacle(h *host) string {
	switch {
	case h.version == p.BrokenVersion:
		return "flag provided but not defined"
	case !h.machine.Has(h.address):
		return "listen tcp: bind: cannot assign requested address"
	case h.full:
		return "no space left on device"
	case h.misowned:
		return "open member/snap/db: permission denied"
	case h.data != nil && h.data.damaged:
		return "walpb: crc mismatch"
	}
	return ""
}

func (h *host) fail(words string) {
	if h.failure == "" {
		h.failingSince = time.Now()
	}
	h.failure = words
}

// restarts counts those of systemd, which tries every two seconds.
func (h *host) restarts() int {
	if h.failure == "" {
		return 0
	}
	return int(time.Since(h.failingSince) / (2 * time.Second))
}

func (h *host) journal() string {
	if h.failure == "" {
		return ""
	}
	const format = `{"level":"fatal","msg":"discovery failed","error":%q}` + "\n" +
		"airlift-etcd.service: Failed with result 'exit-code'.\n"
	return fmt.Sprintf(format, h.failure)
}

func (h *host) freeBytes() int64 {
	if h.full {
		return 0
	}
	return cmp.Or(h.free, 100<<30)
}

// restart is a crash after which systemd starts etcd again.
func (p *Program) restart(m *sim.Machine, meanwhile func(*host)) {
	p.settle()
	h := p.hostOn(m)
	h.etcd = nil
	meanwhile(h)
	p.settle()
}

// Damage leaves a log on which etcd cannot start.
func (p *Program) Damage(m *sim.Machine) { p.restart(m, func(h *host) { h.data.damaged = true }) }

// DamageAlways does that to any data that the host gets, for as long as it is on.
func (p *Program) DamageAlways(m *sim.Machine, on bool) { p.hostOn(m).damagesAll = on }

// Corrupt changes a value while etcd is down, in a way that differs from host to host.
func (p *Program) Corrupt(m *sim.Machine) {
	p.restart(m, func(h *host) { h.data.corruption = p.newID() })
}

// CorruptInPlace does so under a running etcd.
func (p *Program) CorruptInPlace(m *sim.Machine) { p.hostOn(m).data.corruption = p.newID() }

// RaiseCorruptAlarm does what etcd's own check would.
func (p *Program) RaiseCorruptAlarm() { p.current.db.Corrupt = true }

// Misown gives the data to root.
func (p *Program) Misown(m *sim.Machine) { p.restart(m, func(h *host) { h.misowned = true }) }

// Freeze stops the process as SIGSTOP does.
func (p *Program) Freeze(m *sim.Machine) {
	p.settle()
	p.hostOn(m).etcd.frozen = true
}

// Deadlock leaves the process running, and answering nothing.
func (p *Program) Deadlock(m *sim.Machine) {
	p.hostOn(m).etcd.blockedUntil = time.Now().Add(1000 * time.Hour)
}

// SetFree gives the disk so much room. With none, etcd exits.
func (p *Program) SetFree(m *sim.Machine, bytes int64) {
	p.hostOn(m).full = bytes == 0
	p.hostOn(m).free = bytes
	p.settle()
}

// ExitSlowly has each probe meet a failing etcd between its start and its exit.
func (p *Program) ExitSlowly(m *sim.Machine) { p.hostOn(m).exitsSlowly = true }

// SlowDown makes each fsync slow, or fast again.
func (p *Program) SlowDown(m *sim.Machine, slow bool) { p.hostOn(m).slowDisk = slow }

// Runs says that the host has an etcd process.
func (p *Program) Runs(m *sim.Machine) bool {
	p.settle()
	return p.hostOn(m).etcd != nil
}

// Reboot takes the host away for half a minute.
func (p *Program) Reboot(m *sim.Machine) {
	h := p.hostOn(m)
	h.stop()
	h.started = !h.disabled
	h.boots++
	m.Cut(30 * time.Second)
	m.Disconnect()
}
