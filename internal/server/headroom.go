package server

import (
	"runtime/debug"
	"sync"
)

const (
	// narrowHeadroom is the GOGC for work on a huge body. With Go's default, the heap grows to twice what the body's
	// copies take, and the daemon passes 300 MB.
	narrowHeadroom = 25
	// hugeBody is the size from which that is worth its time.
	hugeBody = 4 << 20
)

// headroom narrows the garbage collector's headroom while any listener works on a huge body. Other work keeps the
// process's own setting, and so its speed.
type headroom struct {
	mu       sync.Mutex
	requests int
	usual    int
}

func (h *headroom) narrow() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.requests == 0 {
		h.usual = debug.SetGCPercent(narrowHeadroom)
	}
	h.requests++
}

func (h *headroom) restore() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests--
	if h.requests == 0 {
		debug.SetGCPercent(h.usual)
	}
}
