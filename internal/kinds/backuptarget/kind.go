// Package backuptarget has the kind BackupTarget: a place away from the daemon's machine, to which snapshots and the
// daemon's own state are copied. The target's own passes do the copying, so one that is down delays nothing else.
package backuptarget

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/view"
)

// Kind is the kind's name.
const Kind = "BackupTarget"

// Status is what a BackupTarget adds to the status.
type Status struct {
	// Up says that the last round of copying has succeeded.
	Up bool `json:"up"`
	// Snapshots counts the copies of the clusters that use the target, and Pending their snapshots that have none yet.
	Snapshots int `json:"snapshots"`
	Pending   int `json:"pending"`
	// LastStateBackup is the time of the newest backup of the daemon's state there.
	LastStateBackup time.Time `json:"lastStateBackup,omitzero"`
}

// Targets describes the kind.
func Targets() registry.Descriptor {
	return registry.Descriptor{
		Group: "core", Aliases: []string{"target", "targets"},
		Kind: resource.Kind{
			Name: Kind, Segment: "backup-target", Array: "backupTargets",
			NewSpec:   func() resource.Spec { return new(Spec) },
			NewStatus: func() any { return new(Status) },
		},
		View: targetView(),
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			return registry.Behaviour{
				Rules:      admission.Rules{Admit: admit},
				API:        server.API{Routes: []server.Route{stateRoute(runtime)}},
				Controller: &controller{Runtime: runtime},
				Metrics:    reportMetrics,
			}
		},
	}
}

func admit(c *admission.Change) error {
	spec := c.New.Spec.(*Spec)
	old := &Spec{}
	if c.Old != nil {
		old = c.Old.Spec.(*Spec)
	}
	if !c.Whole {
		spec.State = cmp.Or(spec.State, old.State)
	}
	if spec.State != nil {
		spec.State.Interval = cmp.Or(spec.State.Interval, "24h")
		spec.State.Keep = cmp.Or(spec.State.Keep, 7)
	}
	if c.Rights.AllowEverywhere(access.ReadSecrets) {
		return nil
	}
	const needs = `needs the action readSecrets on "*" without a condition, since `
	if spec.Directory != nil && (old.Directory == nil || *old.Directory != *spec.Directory) {
		c.Forbid("spec.directory", needs+"it is on the daemon's own machine")
	}
	// Whoever could change such a target could also send the state elsewhere, or stop its backups.
	if spec.State.isOn() || old.State.isOn() {
		c.Forbid("spec.state", needs+"the daemon's state is that of all users")
	}
	return nil
}

func reportMetrics(r *resource.Resource, set metrics.Set) {
	status := resource.StatusOf[Status](r)
	if status == nil {
		return
	}
	gauge := func(name, help string, value float64) { set(metrics.Gauge{Name: name, Help: help}, value) }
	gauge("backup_target_up", "1 if the last round of copying to the target has succeeded.", metrics.Bool(status.Up))
	gauge("backup_target_pending_snapshots", "The snapshots that are yet to be copied.", float64(status.Pending))
	if r.Spec.(*Spec).State.isOn() {
		last := slices.MaxFunc([]time.Time{status.LastStateBackup, r.Status.CreateTime}, time.Time.Compare)
		gauge("backup_target_state_age_seconds",
			"The time since the daemon's state was last backed up, or without a backup since the target's creation.",
			time.Since(last).Seconds())
	}
}

func targetView() view.View {
	state := func(s Status) string {
		if s.LastStateBackup.IsZero() {
			return ""
		}
		return view.Age(s.LastStateBackup) + " ago"
	}
	return view.View{Columns: []view.Column{
		{Heading: "LOCATION", Value: view.OfSpec((*Spec).String)},
		{Heading: "SNAPSHOTS", Value: view.OfStatus(func(s Status) string { return fmt.Sprint(s.Snapshots) })},
		{Heading: "PENDING", Value: view.OfStatus(func(s Status) string { return fmt.Sprint(s.Pending) })},
		{Heading: "STATE SAVED", Value: view.OfStatus(state), Ages: true},
	}}
}
