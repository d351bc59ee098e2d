package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// startMarker comes before a command's own output; a login shell may print anything first.
	startMarker = "==airlift=="
	stderrLimit = 16 << 10
)

// exitError is a command that ran and failed.
type exitError struct {
	status int
	stderr string
}

func (e *exitError) Error() string {
	if e.stderr == "" {
		return fmt.Sprintf("a command on the host ended with status %d", e.status)
	}
	return lastLine(e.stderr)
}

// stream runs a one-line shell command, and gives its output to consume as it arrives.
// It returns as soon as ctx ends, even if the link is dead.
func (h *Host) stream(ctx context.Context, command string, stdin io.Reader, consume func(*bufio.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	ended := make(chan error, 1)
	go func() {
		ended <- h.withSession(ctx, func(session *ssh.Session) error {
			var stderr tail
			session.Stdin = stdin
			session.Stdout = writer
			session.Stderr = &stderr
			// The login shell may be any shell, so all that it has to parse is one quoted word.
			err := session.Run("sh -c " + quote("echo "+startMarker+"; "+command))
			if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
				return &exitError{exit.ExitStatus(), strings.TrimSpace(string(stderr))}
			}
			return linkError(err)
		})
		_ = writer.Close()
	}()

	output := bufio.NewReader(reader)
	last, started := skipToMarker(output)
	if started {
		if err := consume(output); err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, output)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("waiting for a command on the host: %w", ctx.Err())
	case err := <-ended:
		_, exited := errors.AsType[*exitError](err)
		loginEnded := exited || err == nil
		if loginEnded && !started {
			noShell := needsOperator("user %q may log in but cannot run sh; its login printed %q", h.user, last)
			return errors.Join(noShell, err)
		}
		return err
	}
}

func (h *Host) withSession(ctx context.Context, use func(*ssh.Session) error) error {
	select {
	case h.sessions <- struct{}{}:
		defer func() { <-h.sessions }()
	case <-ctx.Done():
		return ctx.Err()
	}
	session, err := h.newSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	// Closing the session would come too late for a command that has been sent.
	if err := ctx.Err(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = session.Close() })
	defer stop()
	return use(session)
}

// newSession retries after a refusal: sshd counts a session for a moment after its end, and may allow few.
func (h *Host) newSession(ctx context.Context) (*ssh.Session, error) {
	deadline := time.Now().Add(time.Minute)
	for {
		session, err := h.client.NewSession()
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		if !refused || time.Now().After(deadline) {
			return session, linkError(err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func linkError(err error) error {
	if err == nil {
		return nil
	}
	_, noExitStatus := errors.AsType[*ssh.ExitMissingError](err)
	if noExitStatus || errors.Is(err, io.EOF) {
		return errors.New("the SSH connection was lost")
	}
	return fmt.Errorf("the SSH connection failed: %w", err)
}

func skipToMarker(output *bufio.Reader) (lastOther string, found bool) {
	for {
		line, err := output.ReadSlice('\n')
		if strings.HasSuffix(string(line), startMarker+"\n") {
			return lastOther, true
		}
		if text := strings.TrimSpace(string(line)); text != "" {
			lastOther = text
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return lastOther, false
		}
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-stderrLimit):]
	return len(p), nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
