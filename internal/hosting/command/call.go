package command

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/protocol"
)

// The exit statuses of sh for a program that it cannot run or find.
const notExecutable, notFound = 126, 127

func timeoutOf(action string) time.Duration {
	if action == protocol.LookUp {
		return 30 * time.Second
	}
	return 10 * time.Minute
}

// Runner gives one request to the operator's program, and returns its reply. An error in the reply is not its own.
type Runner func(context.Context, protocol.Request) (protocol.Reply, error)

// Call implements hosting.Command.
func (c Command) Call(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
	if !c.Configured() {
		return protocol.Reply{}, hosting.CommandFault("this VM comes from a hosting command").
			WithRemedy("start the daemon with --hosting-command")
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(request.Action))
	defer cancel()
	// Not the lease's own epoch: the program gets one rising count for all of its calls, and none once the lease is lost.
	epoch, err := c.Store.LatestEpoch(ctx)
	if err != nil {
		return protocol.Reply{}, err
	}
	request.ProtocolVersion = protocol.Version
	request.InstallationID = c.Store.ID
	request.Epoch = epoch
	request.Deadline, _ = ctx.Deadline()

	reply, err := c.Run(ctx, request)
	switch {
	case ctx.Err() != nil:
		return reply, condition.New(condition.HostingFailed, "the hosting command did not answer: %w", ctx.Err())
	case reply.Error != nil && reply.Error.Retry:
		return reply, condition.New(condition.HostingFailed, "the hosting command says: %s", reply.Error.Message)
	case reply.Error != nil:
		return reply, hosting.CommandFault("the hosting command says: %s", reply.Error.Message)
	}
	return reply, condition.Wrap(condition.HostingFailed, err)
}

// Shell returns the Runner of a shell command, or nil for an empty one.
func Shell(script string) Runner {
	if script == "" {
		return nil
	}
	return func(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
		return runShell(ctx, script, request)
	}
}

func runShell(ctx context.Context, script string, request protocol.Request) (protocol.Reply, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return protocol.Reply{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Stdin = bytes.NewReader(append(input, '\n'))
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// At the deadline the program's children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	runErr := cmd.Run()

	var reply protocol.Reply
	parseErr := json.Unmarshal(stdout.Bytes(), &reply)
	lastLine := strings.TrimSpace(stderr.String())
	lastLine = lastLine[strings.LastIndexByte(lastLine, '\n')+1:]
	switch status := cmd.ProcessState.ExitCode(); {
	case status == notExecutable || status == notFound:
		return reply, hosting.CommandFault("the hosting command cannot be run: %.500s", lastLine)
	case status != 0:
		return reply, fmt.Errorf("the hosting command failed: %w: %.500s", runErr, lastLine)
	case parseErr != nil:
		return reply, hosting.CommandFault("the hosting command's reply is not the JSON of protocol version %d: %w",
			protocol.Version, parseErr)
	}
	return reply, nil
}
