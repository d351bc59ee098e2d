package simetcd

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"time"
)

// probe prints what scripts/probe.sh of the kind would.
func (p *Program) probe(h *host) string {
	var lines strings.Builder
	say := func(holds bool, fact ...any) {
		if holds {
			fmt.Fprintln(&lines, fact...)
		}
	}
	say(true, "mount /")
	if h == nil {
		return lines.String()
	}
	if h.data != nil {
		say(true, "data", h.data.lastWrite.Unix())
		say(!time.Now().Before(h.data.arrivesAt), "size", p.sizeOf(h.data), "member/snap/db")
		say(time.Now().Before(h.data.arrivesAt), "size", p.received(h.data), "member/snap/tmp1")
	}
	for name := range h.aside {
		say(true, "size", p.Size, name)
	}
	for file, content := range h.machine.Uploads {
		say(true, "size", len(content), path.Base(file))
	}
	say(true, "free", h.freeBytes(), 1, 1, 1)
	say(true, "boot", h.boots)
	say(true, "certificate", fmt.Sprintf("%x  -", sha256.Sum256([]byte(h.serverPEM))))
	say(h.data == nil && (len(h.aside) > 0 || h.staged != nil), "occupied")
	say(h.staged != nil, "staged")
	say(h.drilled != nil, "size", p.Size, drillName)
	say(h.open, "open")
	say(h.misowned && h.data != nil, "misowned")
	say(h.joinedAs != "", "joined", h.joinedAs)
	say(h.disabled, "UnitFileState disabled")
	say(!h.disabled, "UnitFileState enabled")
	say(h.failure != "" && !h.exitsSlowly, "SubState auto-restart")
	say(h.failure != "" && h.exitsSlowly, "running")
	say(true, "NRestarts", h.restarts())
	if running := h.etcd; running != nil {
		say(true, "running")
		say(true, "InvocationID", running.id)
		say(true, "uptime", int(time.Since(running.startedAt).Seconds()))
		say(running.frozen, "frozen")
		say(running.config != h.config, "stale")
		say(time.Now().Before(running.defragmentsUntil), "size", time.Now().Unix(), "member/snap/db.tmp.1")
	}
	return lines.String()
}

func (p *Program) sizeOf(d *disk) int64 { return p.Size + d.db.Old + d.unused }

func (p *Program) received(d *disk) int64 {
	left := float64(time.Until(d.arrivesAt)) / float64(max(p.CatchUpTime, time.Second))
	return int64(float64(p.Size) * max(0, 1-left))
}
