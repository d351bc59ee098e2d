package agent

import (
	"bufio"
	"context"
	"io"
)

// QueryTo is Query for a script that may take long or print much. It has no time limit, and writes the output as it
// comes.
func (h *Host) QueryTo(ctx context.Context, shell string, output io.Writer) error {
	return h.copyOutput(ctx, newScript()+script(shell), output)
}

// ExecTo is to Exec as QueryTo is to Query.
func (h *Host) ExecTo(ctx context.Context, owner Owner, shell string, output io.Writer) error {
	s := newScript("fence").call("claim", owner.words()...) + script(shell)
	return retryWhileLocked(ctx, owner, nil, func() error { return h.copyOutput(ctx, s, output) })
}

func (h *Host) copyOutput(ctx context.Context, s script, output io.Writer) error {
	return h.stream(ctx, h.rootShell(), s.reader(), func(r *bufio.Reader) error {
		_, err := io.Copy(output, r)
		return err
	})
}
