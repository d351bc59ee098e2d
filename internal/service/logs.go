package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/store"
)

// logsTimeout keeps a dead host from holding back the lines of the others for long.
const logsTimeout = 10 * time.Second

func logsAction(env *Env, units []string) server.Action {
	return server.Action{
		Summary: "Read its hosts' journals", Needs: access.ReadLogs, Body: api.LogsRequest{}, Reply: api.Logs{},
		Run: func(ctx context.Context, r *resource.Resource, body []byte) (any, error) {
			asked, query, err := readLogsRequest(body)
			if err != nil {
				return nil, admission.Refuse(admission.Invalid, "%s", err)
			}
			query.Units = units
			sources, err := env.logSources(ctx, r, asked.Instance)
			if err != nil {
				return nil, err
			}
			return env.readLogs(ctx, sources, query, asked.Cursors), nil
		},
	}
}

func readLogsRequest(body []byte) (asked api.LogsRequest, query hosts.JournalQuery, err error) {
	if len(body) > 0 {
		if err := resource.DecodeStrictly(body, "", &asked); err != nil {
			return asked, query, err
		}
	}
	if asked.Tail < 0 || asked.Tail > api.MostLogLines {
		return asked, query, fmt.Errorf("tail: %d is not from 1 to %d", asked.Tail, api.MostLogLines)
	}
	query = hosts.JournalQuery{Limit: cmp.Or(asked.Tail, api.MostLogLines), Newest: asked.Tail > 0}
	if asked.Since == "" {
		return asked, query, nil
	}
	query.Since, err = time.ParseDuration(asked.Since)
	if err != nil || query.Since < time.Second {
		return asked, query, fmt.Errorf("since: %q is not a time of at least 1s, such as 30m or 2h", asked.Since)
	}
	return asked, query, nil
}

// logSource is one host, with what was read from it.
type logSource struct {
	hosting.Allocation
	query   hosts.JournalQuery
	entries []hosts.JournalEntry
}

func (e *Env) logSources(ctx context.Context, r *resource.Resource, instance string) ([]*logSource, error) {
	held, err := store.Fetch(ctx, e.Store, func(tx *store.Tx) ([]hosting.Allocation, error) {
		return hosting.Allocations(tx, r)
	})
	if err != nil {
		return nil, err
	}
	var sources []*logSource
	var known []string
	for _, a := range held {
		if a.Machine == nil {
			continue
		}
		known = append(known, strings.TrimPrefix(a.Slot+" on "+a.Machine.Name, " on "))
		if instance == "" || a.Slot == resource.Key(instance) || a.Machine.Name == instance {
			sources = append(sources, &logSource{Allocation: a})
		}
	}
	switch {
	case len(known) == 0:
		return nil, admission.Refuse(admission.InUse, "%s has no host yet", r)
	case len(sources) == 0:
		const refusal = "%s has no instance or host %q; it has %s"
		return nil, admission.Refuse(admission.Invalid, refusal, r, instance, strings.Join(known, ", "))
	}
	return sources, nil
}

func (e *Env) readLogs(
	ctx context.Context, sources []*logSource, query hosts.JournalQuery, cursors map[string]string,
) api.Logs {
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	failures := parallel.Each(sources, func(s *logSource) error {
		s.query = query
		if after := cursors[s.MachineID]; after != "" {
			s.query = hosts.JournalQuery{Units: query.Units, Limit: api.MostLogLines, After: after}
		}
		conn, err := e.Connections.Get(ctx, s.MachineID)
		if err != nil {
			return err
		}
		s.entries, err = hosts.ReadJournal(ctx, conn, s.query)
		return err
	})
	logs := api.Logs{Lines: []api.LogLine{}, Cursors: map[string]string{}}
	for i, s := range sources {
		if failures[i] != nil {
			logs.Problems = append(logs.Problems, fmt.Sprintf("%s: %s", s.Label(), failures[i]))
		}
		logs.Cursors[s.MachineID] = s.query.After
		for _, entry := range s.entries {
			logs.Lines = append(logs.Lines, logLine(s.Machine.Name, entry))
			logs.Cursors[s.MachineID] = entry.Cursor
		}
		// The reply of a host is also cut at a size, which a few dozen of the longest lines reach.
		const fewLines = 10
		logs.More = logs.More || !s.query.Newest && len(s.entries) > fewLines
	}
	slices.SortStableFunc(logs.Lines, func(a, b api.LogLine) int { return a.Time.Compare(b.Time) })
	return logs
}
