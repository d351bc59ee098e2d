package server

import (
	"runtime/debug"
	"sync"
)

// narrowHeadroom is the GOGC for work on a large body. With Go's default, the heap grows to twice what the body's
// copies take, and the daemon passes 300 MB.
const narrowHeadroom = 25

// headroom narrows the garbage collector's headroom while any listener works on a large body. Other work keeps the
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
