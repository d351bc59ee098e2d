package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func requirePrograms() error {
	var missing []string
	for _, need := range [][2]string{
		{"systemd-nspawn", "systemd-container"}, {"mmdebstrap", "mmdebstrap"},
		{"ip", "iproute2"}, {"nft", "nftables"}, {"nsenter", "util-linux"},
	} {
		if _, err := exec.LookPath(need[0]); err != nil {
			missing = append(missing, need[1])
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the lab needs these Debian packages: %s", strings.Join(missing, " "))
	}
	return nil
}

// output runs cmd and returns its standard output. Its error holds the standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}

// lockDir excludes other processes, and other goroutines, until unlock is called.
func lockDir(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// waitFor polls until check returns nil, for a minute at most.
func waitFor(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// process identifies a process even after its id is used again.
type process struct {
	PID       int    `json:"pid"`
	StartTime string `json:"startTime"`
}

func findProcess(pid int) (*process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil, err
	}
	// Fields are counted from the end of the command name, which may hold spaces.
	const stateField, startTimeField = 0, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTimeField || fields[stateField] == "Z" {
		return nil, fmt.Errorf("process %d has ended", pid)
	}
	return &process{PID: pid, StartTime: fields[startTimeField]}, nil
}

func (p process) alive() bool {
	now, err := findProcess(p.PID)
	return err == nil && *now == p
}

// killAll kills the processes that list returns, until it returns none.
func killAll(ctx context.Context, what string, list func() ([]int, error)) error {
	return waitFor(ctx, what+" to end", func(context.Context) error {
		pids, err := list()
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
		}
		return fmt.Errorf("processes %v remain", pids)
	})
}
