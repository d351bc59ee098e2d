package agent

import (
	"context"
	"strings"
)

// Session names this connection on its host. A process that later takes over the work gives it to EndSession.
func (h *Host) Session(ctx context.Context) (string, error) {
	if known := h.session.Load(); known != nil {
		return *known, nil
	}
	out, err := h.output(ctx, h.rootShell(), newScript("session").call("own_session"))
	out = strings.TrimSpace(out)
	if err == nil {
		h.session.Store(&out)
	}
	return out, err
}

// EndSession ends another connection to the host, with all that it forwards. One that has ended already is no error.
func (h *Host) EndSession(ctx context.Context, session string) error {
	_, err := h.output(ctx, h.rootShell(), newScript("session").call("end_session", session))
	return err
}
