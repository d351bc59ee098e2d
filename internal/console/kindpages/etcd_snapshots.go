package kindpages

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/view"
)

// memberPrefix marks a source of a restore that is an instance and not a snapshot.
const memberPrefix = "member:"

// snapshotsOf lists a cluster's, or with an empty id all, newest first.
func snapshotsOf(v *console.Visit, clusterID string) ([]snapshot.Info, error) {
	var reply etcd.SnapshotList
	err := v.API.Call(v.Context(), http.MethodGet, "/snapshots"+console.Query("clusterId", clusterID), nil, &reply)
	slices.Reverse(reply.Snapshots)
	return reply.Snapshots, err
}

func snapshotList(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	snapshots, err := snapshotsOf(v, r.Key())
	block := console.Block{Title: "Snapshots", Table: console.Convert(etcd.SnapshotTable(snapshots))}
	if len(snapshots) == 0 {
		block.Text = "There are none yet."
	}
	for _, action := range []struct {
		name, text string
		needs      access.Action
	}{
		{etcd.VerbVerify, "Verify", access.Update},
		{api.VerbRestore, "Restore", access.Update},
		{"export", "Export", access.ReadSecrets},
	} {
		if !v.MayHere(action.needs) {
			continue
		}
		block.Table.Headings = append(block.Table.Headings, "")
		for i, s := range snapshots {
			link := console.Cell{Text: action.text, URL: v.ActionURL(r, action.name, "snapshot", s.ID)}
			block.Table.Rows[i] = append(block.Table.Rows[i], link)
		}
	}
	return []console.Block{block}, err
}

func snapshotChoices(snapshots []snapshot.Info) []form.Choice {
	choices := []form.Choice{}
	for _, s := range snapshots {
		label := fmt.Sprintf(
			"the snapshot of %s from %s ago (%s, %s)",
			s.ClusterName,
			view.Age(s.Time),
			s.Reason,
			view.Size(s.Size),
		)
		if s.Verification.Failed() {
			label += ", which has failed its restore drill"
		}
		choices = append(choices, form.Choice{Value: s.ID, Label: label})
	}
	return choices
}

func ownSnapshotField(v *console.Visit, r *resource.Resource) ([]form.Field, error) {
	snapshots, err := snapshotsOf(v, r.Key())
	hint := form.Hint{Label: "Snapshot", Control: form.Select, Choices: snapshotChoices(snapshots)}
	return []form.Field{{Path: "snapshot", Hint: hint}}, err
}

func snapshotActions() []console.Action {
	return []console.Action{
		{
			Name: etcd.VerbSnapshot, Title: "Save a snapshot", Needs: access.Update, Prominent: true,
			Explanation: "The daemon fetches a snapshot from a healthy member, verifies it and keeps it encrypted.",
			Run:         console.Operation(etcd.VerbSnapshot),
		},
		{
			Name: etcd.VerbVerify, Title: "Verify a snapshot", Needs: access.Update, Fields: ownSnapshotField, Run: verify,
			Explanation: "This is a restore drill. The snapshot is restored beside a follower, and a second etcd starts " +
				"on it and reads it through. The cluster is not touched.",
		},
		{
			Name: "export", Title: "Export a snapshot", Needs: access.ReadSecrets, Fields: ownSnapshotField, Run: export,
			Explanation: "The file is not encrypted, and holds all keys of the cluster. The audit log records this.",
		},
		{
			Name: api.VerbRestore, Title: "Restore", Needs: access.Update, Fields: restoreFields, Run: restore,
			Explanation: "The data is restored and verified on one host before anything is stopped. The other members " +
				"then join it. Those whose hosts do not answer move to other VMs. `airlift etcd restore` also takes a file.",
			Losses: func(r *resource.Resource) []string {
				return []string{"this replaces all data of " + service.WithHosts(r)}
			},
		},
	}
}

func verify(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
	id := values.Get("snapshot")
	if !resource.IsID(id) {
		return nil, console.Invalid("snapshot", "choose one")
	}
	return nil, v.Post(r, etcd.VerbVerify, etcd.VerifyRequest{Snapshot: id}, nil)
}

func export(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
	id := values.Get("snapshot")
	if !resource.IsID(id) {
		return nil, console.Invalid("snapshot", "choose one")
	}
	body, err := v.API.Open(v.Context(), http.MethodGet, "/snapshots/"+id, nil)
	return &console.Page{Download: &console.Download{Name: r.Metadata.Name + "-" + id + ".db", Body: body}}, err
}

// restoreFields offers the cluster's own snapshots first, and those of other clusters last.
func restoreFields(v *console.Visit, r *resource.Resource) ([]form.Field, error) {
	all, err := snapshotsOf(v, "")
	own := func(s snapshot.Info) bool { return s.ClusterID == r.Key() }
	others := slices.DeleteFunc(slices.Clone(all), own)
	choices := snapshotChoices(slices.DeleteFunc(all, func(s snapshot.Info) bool { return !own(s) }))
	for _, instance := range instancesOf(r) {
		if description, noSurvivor := etcd.DescribeSurvivor(r, instance.ID); noSurvivor == nil {
			choices = append(choices, form.Choice{Value: memberPrefix + instance.ID, Label: description})
		}
	}
	hint := form.Hint{Label: "Restore from", Control: form.Select, Choices: append(choices, snapshotChoices(others)...)}
	return []form.Field{{Path: "snapshot", Hint: hint}}, err
}

func restore(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
	source := values.Get("snapshot")
	if source == "" {
		return nil, console.Invalid("snapshot", "choose a snapshot or a member")
	}
	request := etcd.RestoreRequest{Snapshot: source, Confirm: true}
	if instance, ok := strings.CutPrefix(source, memberPrefix); ok {
		request = etcd.RestoreRequest{FromMember: instance, Confirm: true}
	}
	return nil, v.Post(r, api.VerbRestore, request, nil)
}
