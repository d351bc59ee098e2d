package etcd

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/snapshot"
)

const python = "/opt/airlift/current/ansible/bin/python3"

//go:embed commit_index.py
var commitIndexProgram string

// observeLogs reads how far each member's log goes, once no member serves. It takes the commit
// index, since committed entries are all of one history, and a restore from a survivor drops the rest.
func (c *cluster) observeLogs(ctx context.Context) {
	served := slices.ContainsFunc(c.members, func(m *member) bool { return m.healthy })
	script := fmt.Sprintf("%s - %s <<'END'\n%sEND\n", python, c.dataDir(), commitIndexProgram)
	parallel.Each(c.members, func(m *member) error {
		m.committed = 0
		if served || !m.Admitted || !m.hasData {
			return nil
		}
		// The status tells of a log that cannot be read.
		if output, err := m.host.Query(ctx, hosts.Inline(script)); err == nil {
			m.committed, _ = strconv.ParseUint(strings.TrimSpace(output), 10, 64)
		}
		return nil
	})
}

// isLearner needs no quorum: a joiner's client port is opened only once it has been promoted.
func (s situation) isLearner(m seat) bool {
	if s.listed {
		return m.standing == learner
	}
	return s.phase == founded && m.Admitted && m.hasData && !m.open && m.key != s.seed
}

// survivors returns the members with data that a restore can name: voters first, and of those the newest first.
func (s situation) survivors() []seat {
	found := s.those(func(m seat) bool {
		inSpec := s.any(func(other seat) bool { return other.wanted && other.id == m.id })
		return inSpec && m.Admitted && m.hasData
	})
	slices.SortStableFunc(found, func(a, b seat) int {
		return cmp.Or(
			before(!s.isLearner(a), !s.isLearner(b)),
			before(a.healthy, b.healthy),
			cmp.Compare(b.committed, a.committed),
		)
	})
	return found
}

// restoreSource picks among an instance's seats, of which it has two while it is being replaced.
func (s situation) restoreSource(id string) (seat, error) {
	survivors := s.survivors()
	at := slices.IndexFunc(survivors, func(m seat) bool { return m.id == id })
	switch {
	case at < 0:
		return seat{}, reconcile.NeedsOperator("nothing was restored: instance %s does not answer, or has no data", id)
	case survivors[at].standing == learner:
		return seat{}, reconcile.NeedsOperator("nothing was restored: instance %s is a learner; name a voter", id)
	}
	return survivors[at], nil
}

// restoreAdvice is the last resort of a cluster without a quorum.
func (s situation) restoreAdvice() string {
	voters := slices.DeleteFunc(s.survivors(), s.isLearner)
	if len(voters) == 0 {
		return fmt.Sprintf("if that cannot be done: `airlift etcd restore %s --from SNAPSHOT`", s.name)
	}
	var unread []string
	for _, m := range voters {
		if m.committed == 0 {
			unread = append(unread, m.id)
		}
	}
	const advice = "if they are lost for good: `airlift etcd restore %s --from-member %s`"
	if len(voters) == 1 || len(unread) == 0 {
		return fmt.Sprintf(advice, s.name, voters[0].id)
	}
	return fmt.Sprintf(advice+" (which is newest is not known: the log of instance %s cannot be read)",
		s.name, "INSTANCE", strings.Join(unread, ", "))
}

// rescue saves a survivor's data as a snapshot. One that does not serve is stopped while its data is copied,
// and the copy is run as a cluster of one. So its log counts too, and the original is not touched.
func (c *cluster) rescue(ctx context.Context, m *member) error {
	_, snapshotID, _ := c.restoring()
	about := snapshot.Info{ID: snapshotID, Reason: snapshot.Rescued, Version: c.record.Seats[m.key].Version}
	save := func(client *clientv3.Client) error {
		_, err := c.saveSnapshot(ctx, client, about)
		return err
	}
	// To stop a member that serves could cost the cluster its leader, or its quorum.
	if m.dependable() {
		client, err := c.logIn(ctx, m)
		if err != nil {
			return err
		}
		return save(client)
	}
	about.Time = time.Unix(m.written, 0).UTC()
	script := c.clearStageScript() + fmt.Sprintf(`mkdir %[1]s
trap 'systemctl start --no-block %[2]s' EXIT
systemctl stop %[2]s
cp -a %[3]s/member %[1]s
`, c.stageDir(), unit, c.dataDir())
	m.logOut()
	rescueErr := c.offStage(ctx, m, script, "--force-new-cluster", save)
	clearErr := c.exec(ctx, m, c.clearStageScript())
	return errors.Join(rescueErr, clearErr)
}
