package etcd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// drill is the work of one restore drill. It takes no lock on the host, so that it holds up no repair.
type drill struct {
	snapshots      snapshot.Store
	about          snapshot.Info
	dialer         Dialer
	tls            *tls.Config
	serverPEM      string
	dataDir, tools string
	quotaBytes     int64

	result snapshot.Verification
}

// unusable is a failure that is the snapshot's own.
type unusable struct{ error }

func (d *drill) upload() string { return d.dataDir + "/" + role().Text("etcd_drill_name") + ".db" }

// script runs one of the stage's scripts on the drill's directory, unit and ports.
func (d *drill) script(name string) hosts.Script {
	return Scripts().Script(name, hosts.Vars{
		"data": d.dataDir, "tools": d.tools, "upload": d.upload(), "member_name": "drill",
		"quota_bytes":               strconv.FormatInt(d.quotaBytes, 10),
		"etcd_stage_name":           role().Text("etcd_drill_name"),
		"etcd_stage_unit":           role().Text("etcd_drill_unit"),
		"etcd_stage_client_address": role().Text("etcd_drill_client_address"),
		"etcd_stage_peer_address":   role().Text("etcd_drill_peer_address"),
	})
}

// run fails only if it comes to no result.
func (d *drill) run(ctx context.Context, via hosts.Host, progress *meter) error {
	err := d.restoreAndRead(ctx, via, progress)
	// Whatever this leaves is removed by a step of its own.
	_, _ = via.Query(ctx, d.script("clear_drill"))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if verdict, isVerdict := errors.AsType[unusable](err); isVerdict {
		d.result.Error = verdict.Error()
	} else if err != nil {
		return err
	}
	d.result.Time = store.Now()
	return d.snapshots.RecordVerification(d.about.ID, d.result)
}

func (d *drill) restoreAndRead(ctx context.Context, via hosts.Host, progress *meter) error {
	if err := d.snapshots.Copy(io.Discard, d.about.ID); errors.Is(err, snapshot.ErrDamaged) {
		return unusable{err}
	} else if err != nil {
		return err
	}
	if _, err := via.Query(ctx, d.script("clear_drill")); err != nil {
		return err
	}
	err := progress.guard(ctx, func(ctx context.Context) error { return d.restore(ctx, via, progress) })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*stageTimeout)
	defer cancel()
	client, err := d.dialer.Dial(
		ctx,
		Endpoint{Via: via, Address: role().Text("etcd_drill_client_address"), TLS: d.tls},
		"",
	)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := d.awaitStart(ctx, via, client); err != nil {
		return err
	}
	// For the hash, etcd reads every revision of every key.
	if _, err := client.Hash(ctx, 0); err != nil {
		return errors.Join(d.checkRunning(ctx, via), fmt.Errorf("read the restored data: %w", err))
	}
	return nil
}

func (d *drill) restore(ctx context.Context, via hosts.Host, progress *meter) error {
	if err := upload(ctx, via, d.snapshots, d.about, d.upload(), progress); err != nil {
		return err
	}
	progress.begin("", 0)
	output := &watchedOutput{meter: progress}
	if err := via.QueryTo(ctx, d.script("snapshot_status"), output); err != nil {
		return err
	}
	var status struct {
		Revision *int64
		TotalKey int64
	}
	if json.Unmarshal([]byte(output.lastLine), &status) != nil || status.Revision == nil {
		return unusable{fmt.Errorf("etcdutl cannot read it: %.300s", output.lastLine)}
	}
	d.result.Keys = status.TotalKey
	start := d.script("start_drill")
	start.Vars["stage_pem"] = d.serverPEM
	return via.QueryTo(ctx, start, &watchedOutput{meter: progress})
}

func (d *drill) awaitStart(ctx context.Context, via hosts.Host, client Client) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		revision, err := client.Revision(attempt)
		cancel()
		if err == nil && revision < d.about.Revision {
			return unusable{fmt.Errorf("it has revision %d, and was saved at %d", revision, d.about.Revision)}
		}
		if err == nil {
			return nil
		}
		if service.Sleep(ctx, pollInterval) != nil {
			return fmt.Errorf("etcd does not answer on the restored data: %w", err)
		}
		if err := d.checkRunning(ctx, via); err != nil {
			return err
		}
	}
}

// checkRunning blames the snapshot for an exit, unless etcd lacked something of the host's or was stopped.
func (d *drill) checkRunning(ctx context.Context, via hosts.Host) error {
	pid, err := via.Query(ctx, d.script("stage_pid"))
	if err != nil || pid != "0\n" {
		return err
	}
	unit := role().Text("etcd_drill_unit")
	journal, err := via.Query(ctx, hosts.JournalScript(unit))
	if err != nil {
		return err
	}
	// Earlier drills had the same unit.
	journal = journal[max(0, strings.LastIndex(journal, "Started "+unit)):]
	for _, cause := range []string{"address already in use", "no space left", "oom-kill", "received signal"} {
		if strings.Contains(journal, cause) {
			return fmt.Errorf("the drill's etcd has ended (%s); the host's journal of %s has the details", cause, unit)
		}
	}
	return unusable{fmt.Errorf("etcd exits on the restored data; the host's journal of %s has the details", unit)}
}
