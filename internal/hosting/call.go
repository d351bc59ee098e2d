package hosting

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

// call runs the hosting command once.
func (c command) call(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
	if c.Command == "" {
		return protocol.Reply{}, needsOperator("this VM comes from a hosting command; start the daemon with --hosting-command")
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(request.Action))
	defer cancel()
	// Not the lease's own epoch: the program gets one rising count for all of its calls, and none once the lease is lost.
	epoch, err := c.Store.LatestEpoch(ctx)
	if err != nil {
		return protocol.Reply{}, err
	}
	request.ProtocolVersion, request.InstallationID, request.Epoch = protocol.Version, c.Store.ID, epoch
	request.Deadline, _ = ctx.Deadline()
	input, err := json.Marshal(request)
	if err != nil {
		return protocol.Reply{}, err
	}

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), &stdout, &stderr
	// At the deadline the program's children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	runErr := cmd.Run()

	var reply protocol.Reply
	parseErr := json.Unmarshal(stdout.Bytes(), &reply)
	complaint := strings.TrimSpace(stderr.String())
	complaint = complaint[strings.LastIndexByte(complaint, '\n')+1:]
	switch status := cmd.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return reply, fmt.Errorf("the hosting command did not answer: %w", ctx.Err())
	case reply.Error != nil && reply.Error.Retry:
		return reply, fmt.Errorf("the hosting command says: %s", reply.Error.Message)
	case reply.Error != nil:
		return reply, needsOperator("the hosting command says: %s", reply.Error.Message)
	case status == notExecutable || status == notFound:
		return reply, needsOperator("the hosting command cannot be run: %.500s", complaint)
	case status != 0:
		return reply, fmt.Errorf("the hosting command failed: %w: %.500s", runErr, complaint)
	case parseErr != nil:
		return reply, needsOperator("the hosting command's reply is not the JSON of protocol version %d: %w", protocol.Version, parseErr)
	}
	return reply, nil
}

// needsOperator is for a fault of the hosting command that waiting will not fix.
func needsOperator(format string, args ...any) error {
	return condition.New(condition.HostingFailed, format, args...).NeedsOperator()
}
