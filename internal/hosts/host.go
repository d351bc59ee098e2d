// Package hosts is how controllers reach Machines: one connection to each, named scripts, and fencing.
package hosts

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/roles"
)

// Host is an open connection to a Machine, and all that a controller can do there. A Dialer gives a real one, and
// the tests have a simulated one. Each method is as that of agent.Host with the same name.
type Host interface {
	Preflight(context.Context, agent.Needs) (agent.Facts, error)
	Inspect(ctx context.Context, owner agent.Owner, probe Script) (agent.Inspection, error)
	Query(context.Context, Script) (string, error)
	QueryTo(context.Context, Script, io.Writer) error

	Exec(context.Context, agent.Owner, Script) (string, error)
	ExecTo(context.Context, agent.Owner, Script, io.Writer) error
	Push(context.Context, agent.Owner, *bundle.Bundle, agent.LayerRef) (dir string, err error)
	Converge(context.Context, agent.Owner, agent.Run) error
	Mark(context.Context, agent.Owner) error
	Reclaim(context.Context, agent.Owner) error
	Release(context.Context, agent.Owner, *bundle.Bundle) error
	// Upload writes a file that only root can read. It takes no lock and has no time limit.
	Upload(ctx context.Context, path string, content io.Reader) error

	Session(context.Context) (string, error)
	EndSession(ctx context.Context, session string) error

	Dial(ctx context.Context, address string) (net.Conn, error)
	Relays() bool
	// TryDirectly tries one of the host's ports from the daemon's own machine, if that is another host of the VPC.
	TryDirectly(ctx context.Context, port Port, vpc []netip.Prefix) Reach
	Sent() int64
	Done() <-chan struct{}
	Close() error
}

// ConnectFunc logs in to a host, through its jump hosts.
type ConnectFunc func(ctx context.Context, target agent.Endpoint, jumps ...agent.Endpoint) (Host, error)

type sshHost struct {
	*agent.Host
	// direct is the address of its sshd, unless that is behind a jump host.
	direct string
}

func (h sshHost) Inspect(ctx context.Context, owner agent.Owner, probe Script) (agent.Inspection, error) {
	return h.Host.Inspect(ctx, owner, probe.Text())
}

func (h sshHost) Query(ctx context.Context, script Script) (string, error) {
	return h.Host.Query(ctx, script.Text())
}

func (h sshHost) Exec(ctx context.Context, owner agent.Owner, script Script) (string, error) {
	return h.Host.Exec(ctx, owner, script.Text())
}

func (h sshHost) QueryTo(ctx context.Context, script Script, output io.Writer) error {
	return h.Host.QueryTo(ctx, script.Text(), output)
}

func (h sshHost) ExecTo(ctx context.Context, owner agent.Owner, script Script, output io.Writer) error {
	return h.Host.ExecTo(ctx, owner, script.Text(), output)
}

func (h sshHost) Release(ctx context.Context, owner agent.Owner, b *bundle.Bundle) error {
	return h.ReleaseWith(ctx, owner, b, roles.UndoScripts())
}

func (h sshHost) Upload(ctx context.Context, path string, content io.Reader) error {
	return h.Feed(ctx, "umask 077; cat >"+quote(path), content)
}

// Classify makes a Host's error a condition, so that code that cannot import the agent can tell what it means.
// The reason is for an error that has none of its own. It returns nil for nil.
func Classify(reason condition.Reason, err error) error {
	if err == nil {
		return nil
	}
	_, isTask := errors.AsType[*agent.TaskError](err)
	switch {
	case errors.Is(err, agent.ErrHostAhead):
		reason = condition.HostAhead
	case errors.Is(err, agent.ErrOtherOwner):
		reason = condition.OtherOwner
	case isTask:
		reason = condition.PlaybookFailed
	}
	fault := condition.New(reason, "%w", err)
	if errors.Is(err, agent.ErrNeedsOperator) {
		return fault.NeedsOperator()
	}
	return fault
}

// IsClosed reports whether the connection has ended.
func IsClosed(host Host) bool { return isClosed(host.Done()) }
