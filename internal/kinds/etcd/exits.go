package etcd

import (
	"encoding/json"
	"slices"
	"strings"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
)

// longestQuote bounds how much of etcd's last words goes in a status.
const longestQuote = 300

// exit is why etcd has last exited, as far as its journal tells.
type exit struct {
	// reason is empty if the journal shows no exit.
	reason condition.Reason
	// cause is in Airlift's words, and may be empty. quote is in etcd's or systemd's.
	cause, quote string
}

// exitRule recognizes a cause by any of its phrases, in lower case.
type exitRule struct {
	reason  condition.Reason
	cause   string
	phrases []string
}

// exitRules are in the order in which they are tried. A fault of the host can make etcd say that its data is bad, so
// those come first. What no rule recognizes is never taken for damage.
func exitRules() []exitRule {
	return []exitRule{
		{plan.DiskFull, "the disk is full", []string{"no space left on device", "disk quota exceeded"}},
		{plan.DiskFailed, "the disk is read-only", []string{"read-only file system"}},
		{plan.DiskFailed, "the disk fails", []string{"input/output error"}},
		{plan.Exiting, "it lacks memory", []string{"oom-kill", "cannot allocate memory", "out of memory"}},
		{plan.Exiting, "it lacks a permission", []string{"permission denied", "operation not permitted"}},
		{plan.Exiting, "it may open no more files", []string{"too many open files"}},
		{plan.Exiting, "another program has its port", []string{"address already in use"}},
		{plan.Exiting, "the host no longer has its address", []string{"cannot assign requested address"}},
		{plan.Exiting, "another process has its data", []string{"file already locked"}},
		{plan.Exiting, "this version cannot run on its data", []string{"downgrade", "storage schema", "v2store"}},
		{plan.DataDamaged, "the WAL is corrupt", []string{
			"wal: ", "walpb", "crc mismatch", "failed to read wal", "failed to open wal", "proto:", "unexpected eof",
			"raft log corrupted", "is out of range [",
		}},
		{plan.DataDamaged, "the database is corrupt", []string{
			"bbolt", "invalid database", "checksum error", "failed to open database", "failed to recover v3 backend",
			"snapshot file doesn't exist", "failed to unmarshal", "freepages", "file size too small", "snap: ",
		}},
	}
}

// parseExit reads the output of scripts/last_exits.sh.
func parseExit(journal string) exit {
	lines := lastFailedRun(strings.Split(journal, "\n"))
	if len(lines) == 0 {
		return exit{}
	}
	var said []string
	for _, line := range lines {
		if words := lastWords(line); words != "" {
			said = append(said, words)
		}
	}
	found := exit{reason: plan.Exiting, quote: strings.TrimPrefix(said[0], unit()+": ")}
	if len(found.quote) > longestQuote {
		found.quote = strings.ToValidUTF8(found.quote[:longestQuote], "") + "..."
	}
	all := strings.ToLower(strings.Join(said, "\n"))
	for _, rule := range exitRules() {
		if slices.ContainsFunc(rule.phrases, func(phrase string) bool { return strings.Contains(all, phrase) }) {
			found.reason = rule.reason
			found.cause = rule.cause
			break
		}
	}
	return found
}

// lastFailedRun returns the lines from the start before systemd's last verdict of failure, up to that verdict.
func lastFailedRun(lines []string) []string {
	var run, failed []string
	for _, line := range lines {
		ownLine, bySystemd := strings.CutPrefix(line, unit()+": ")
		switch {
		case strings.HasPrefix(line, "Start"), bySystemd && strings.HasPrefix(ownLine, "Scheduled restart"):
			run = nil
		case bySystemd && strings.HasPrefix(ownLine, "Failed with result"):
			failed = slices.Concat(run, []string{line})
			run = nil
		default:
			run = append(run, line)
		}
	}
	return failed
}

// lastWords returns "" for a line of etcd's log after which it would have run on.
func lastWords(line string) string {
	var entry struct{ Level, Msg, Error string }
	if json.Unmarshal([]byte(line), &entry) != nil {
		return line
	}
	if entry.Level != "fatal" && entry.Level != "panic" {
		return ""
	}
	// etcd says this of any error at its start.
	if entry.Msg == "discovery failed" {
		return entry.Error
	}
	return strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
}
