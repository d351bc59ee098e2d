package etcd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/kinds/etcd/plan"
)

// failedRun is the journal of one start that has ended with the lines.
func failedRun(result string, lines ...string) string {
	return "Starting airlift-etcd.service - etcd...\n" + strings.Join(append(lines, ""), "\n") +
		"airlift-etcd.service: Failed with result '" + result + "'.\n" +
		"airlift-etcd.service: Scheduled restart job, restart counter is at 2.\n"
}

func fatal(cause string) string {
	return failedRun("exit-code", `{"level":"fatal","msg":"discovery failed","error":"`+cause+`"}`)
}

func TestExitIsTakenForDamageOnlyIfTheHostIsNotAtFault(t *testing.T) {
	const (
		badWAL = "wal: max entry size limit exceeded"
		noRoom = "write /data/member/wal/0.tmp: no space left on device"
		denied = "open /data/member/snap/db: permission denied"
	)
	for name, c := range map[string]struct {
		journal string
		want    exit
	}{
		"no exit":     {"Starting airlift-etcd.service - etcd...\n", exit{}},
		"the WAL":     {fatal(badWAL), exit{plan.DataDamaged, "the WAL is corrupt", badWAL}},
		"a full disk": {fatal("wal: " + noRoom), exit{plan.DiskFull, "the disk is full", "wal: " + noRoom}},
		"only the last run counts": {
			fatal(badWAL) + fatal(noRoom), exit{plan.DiskFull, "the disk is full", noRoom},
		},
		"a file of root's": {
			failedRun("exit-code", `{"level":"panic","msg":"failed to open database","error":"`+denied+`"}`),
			exit{plan.Exiting, "it lacks a permission", "failed to open database: " + denied},
		},
		"a panic in bbolt": {
			failedRun("exit-code", "panic: page 7 already freed", "go.etcd.io/bbolt"),
			exit{plan.DataDamaged, "the database is corrupt", "panic: page 7 already freed"},
		},
		"the kernel": {failedRun("oom-kill"), exit{plan.Exiting, "it lacks memory", "Failed with result 'oom-kill'."}},
		"an error after which etcd ran on": {
			failedRun("signal", `{"level":"error","msg":"read a peer's message","error":"unexpected EOF"}`),
			exit{plan.Exiting, "", "Failed with result 'signal'."},
		},
		"an unknown cause": {fatal("something new"), exit{plan.Exiting, "", "something new"}},
	} {
		assert.Equal(t, c.want, parseExit(c.journal), name)
	}
	assert.Len(t, parseExit(fatal(strings.Repeat("x", 5000))).quote, longestQuote+len("..."))
}
