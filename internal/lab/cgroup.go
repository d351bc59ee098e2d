package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Each host gets a cgroup of its own. Otherwise the units of all hosts would
// share theirs, and it also tells exactly which processes are a host's.

func (l *Lab) cgroup() string  { return "airlift-lab." + l.Name }
func (h *Host) cgroup() string { return h.lab.cgroup() + "/" + h.Name }

// cgroupDirs returns the cgroup's directory in each hierarchy that systemd uses.
func cgroupDirs(name string) []string {
	var dirs []string
	for _, root := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"} {
		if _, err := os.Stat(filepath.Join(root, "cgroup.procs")); err == nil {
			dirs = append(dirs, filepath.Join(root, name))
		}
	}
	return dirs
}

// cgroupTree lists a cgroup's directories, parents first.
func cgroupTree(name string) ([]string, error) {
	var tree []string
	for _, top := range cgroupDirs(name) {
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			if err == nil && entry.IsDir() {
				tree = append(tree, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return tree, nil
}

func cgroupProcesses(name string) ([]int, error) {
	tree, err := cgroupTree(name)
	var pids []int
	for _, dir := range tree {
		text, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // a unit's cgroup may go at any time
		pids = append(pids, parsePIDs(string(text))...)
	}
	slices.Sort(pids)
	return slices.Compact(pids), err
}

func parsePIDs(text string) []int {
	var pids []int
	for field := range strings.FieldsSeq(text) {
		pid, err := strconv.Atoi(field)
		if err == nil && pid > 1 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// removeCgroup kills the cgroup's processes and removes it.
func removeCgroup(ctx context.Context, name string) error {
	if err := killAll(ctx, name, func() ([]int, error) { return cgroupProcesses(name) }); err != nil {
		return err
	}
	return waitFor(ctx, "cgroup "+name+" to empty", func(context.Context) error {
		tree, err := cgroupTree(name)
		for _, dir := range slices.Backward(tree) {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	})
}

// ProcessorTime returns what the lab's hosts have used, including those that are gone. It needs cgroup v2.
func (l *Lab) ProcessorTime() (time.Duration, error) {
	for _, dir := range cgroupDirs(l.cgroup()) {
		text, err := os.ReadFile(filepath.Join(dir, "cpu.stat"))
		if err != nil {
			continue // this hierarchy does not count it
		}
		var microseconds int64
		_, err = fmt.Sscanf(string(text), "usage_usec %d", &microseconds)
		return time.Duration(microseconds) * time.Microsecond, err
	}
	return 0, errors.New("no cgroup of the lab has cpu.stat")
}
