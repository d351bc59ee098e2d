package agent

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"time"
)

// The scripts set these paths too, since services on a host source them without the agent. A test compares the two.
const (
	homeDir    = "/opt/airlift"
	currentDir = homeDir + "/current"
	contentDir = currentDir + "/" + contentLayer
	runtimeDir = currentDir + "/" + runtimeLayer
	ownerFile  = "/var/lib/airlift-agent/owner"
	scratchDir = "/run/airlift-agent"
	runDir     = scratchDir + "/run"
)

const (
	scriptTimeout = 3 * time.Minute
	outputLimit   = 4 << 20
	refusalPrefix = "airlift-refused: "
	// userShell runs a script as the SSH user.
	userShell = "exec sh -s"
)

//go:embed scripts
var scripts embed.FS

// script is shell text. It travels on standard input, so nothing in it shows in
// the host's process list or in sudo's log.
type script string

// newScript starts a script with the functions of the named files in scripts/.
func newScript(files ...string) script {
	var text strings.Builder
	for _, name := range append([]string{"base"}, files...) {
		source, err := scripts.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err) // the names are constants
		}
		for line := range strings.Lines(string(source)) {
			line = strings.TrimLeft(line, "\t")
			if line != "\n" && !strings.HasPrefix(line, "#") {
				text.WriteString(line)
			}
		}
	}
	return script(text.String())
}

// call adds a command whose arguments stay text, whatever they hold.
func (s script) call(command string, args ...string) script {
	for _, arg := range args {
		command += " " + quote(arg)
	}
	return s + script(command) + "\n"
}

func quote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// reader puts the script in braces, so that one that is cut short does not run at all.
func (s script) reader() io.Reader {
	return strings.NewReader("{\n" + string(s) + "\n} </dev/null\n")
}

func (h *Host) rootShell() string {
	if h.user == "root" {
		return userShell
	}
	return "exec sudo -n sh -s"
}

func (h *Host) rootCommand(command string) string {
	return strings.TrimSuffix(h.rootShell(), "-s") + "-c " + quote(command)
}

// output runs a script in the given shell and returns what it printed.
func (h *Host) output(ctx context.Context, shell string, s script) (string, error) {
	return h.collect(ctx, shell, s.reader())
}

// compressedScript is kept, since the next inspection mostly sends the same.
type compressedScript struct {
	digest [sha256.Size]byte
	data   []byte
}

// compressedOutput is output as root, for a script that is sent so often that its size counts.
func (h *Host) compressedOutput(ctx context.Context, s script) (string, error) {
	last := h.compressed.Load()
	if digest := sha256.Sum256([]byte(s)); last == nil || last.digest != digest {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		if _, err := io.Copy(writer, s.reader()); err != nil {
			return "", err
		}
		if err := writer.Close(); err != nil {
			return "", err
		}
		last = &compressedScript{digest, compressed.Bytes()}
		h.compressed.Store(last)
	}
	return h.collect(ctx, h.rootCommand(`text=$(gzip -dc) && eval "$text"`), bytes.NewReader(last.data))
}

func (h *Host) collect(ctx context.Context, command string, input io.Reader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	var out []byte
	err := h.stream(ctx, command, input, func(r *bufio.Reader) (err error) {
		out, err = io.ReadAll(io.LimitReader(r, outputLimit))
		return err
	})
	return string(out), err
}

func ignoreOutput(*bufio.Reader) error { return nil }

// refusal returns the reason that a script gave to refuse.
func refusal(err error) string {
	if exit, ok := errors.AsType[*exitError](err); ok {
		if _, reason, found := strings.Cut(exit.stderr, refusalPrefix); found {
			return reason
		}
	}
	return ""
}

// retryWhileLocked repeats attempt, a script that takes the host's lock, while
// another process holds that lock. The waiting is done here and not on the host,
// so that a daemon that dies leaves no command queued there.
func retryWhileLocked(ctx context.Context, owner Owner, report func(Event), attempt func() error) error {
	if err := owner.validate(); err != nil {
		return err
	}
	deadline := time.Now().Add(playTimeout + time.Minute)
	for first := true; ; first = false {
		err := attempt()
		reason := refusal(err)
		if mark, ok := strings.CutPrefix(reason, "owner"); ok {
			if explained := owner.checkMark(parseOwner(mark)); explained != nil {
				return explained
			}
			return err
		}
		if reason != "busy" {
			return err
		}
		if time.Now().After(deadline) {
			cause := needsOperator("an earlier run does not end")
			return withRemedy(cause, "look for processes that have a FIFO in "+scratchDir+"/lock open")
		}
		if first && report != nil {
			report(Event{EventWait, "waiting for an earlier run to end"})
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100*time.Millisecond + rand.N(300*time.Millisecond)):
		}
	}
}

// change runs a script that starts with fence or claim.
func (h *Host) change(ctx context.Context, owner Owner, report func(Event), s script) (out string, err error) {
	err = retryWhileLocked(ctx, owner, report, func() error {
		out, err = h.output(ctx, h.rootShell(), s)
		return err
	})
	return out, err
}

// Query runs a shell script that changes nothing, as root and with `set -eu`,
// and returns its output.
func (h *Host) Query(ctx context.Context, shell string) (string, error) {
	return h.output(ctx, h.rootShell(), newScript()+script(shell))
}

// Feed runs a one-line shell command as root, with input as its standard input. Unlike Exec it
// takes no lock and has no time limit, and the command shows in the host's process list.
func (h *Host) Feed(ctx context.Context, command string, input io.Reader) error {
	return h.stream(ctx, h.rootCommand(command), input, ignoreOutput)
}

// Exec runs a shell script as Query does, but alone on the host and only if the
// host's owner mark allows it. It raises the mark's epoch and not its generation.
// The script may call `replace_file PATH`, which puts its input there whole and durably.
func (h *Host) Exec(ctx context.Context, owner Owner, shell string) (string, error) {
	return h.change(ctx, owner, nil, newScript("fence").call("claim", owner.words()...)+script(shell))
}

// Mark raises the owner mark to owner, as Converge would. It is for a new
// generation that asks nothing new of the host.
func (h *Host) Mark(ctx context.Context, owner Owner) error {
	s := newScript("fence").call("fence", owner.words()...).call("mark", owner.words()...)
	_, err := h.change(ctx, owner, nil, s)
	return err
}

// Reclaim lowers the owner mark, so that the host no longer gives ErrHostAhead. It is for an operator who has
// decided to go on with an old copy of the store. The mark of another owner stays, and gives ErrOtherOwner.
func (h *Host) Reclaim(ctx context.Context, owner Owner) error {
	_, err := h.change(ctx, owner, nil, newScript("fence").call("reclaim", owner.Installation, owner.Resource))
	return err
}
