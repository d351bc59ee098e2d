package etcd

import (
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/view"
)

func clusterView() view.View {
	v := service.DefaultView()
	v.Columns = []view.Column{
		{Heading: "HEALTHY", Value: healthyCell},
		{Heading: "VERSION", Value: view.OfSpec(func(s *Spec) string { return s.EtcdVersion })},
		service.AddonsColumn(),
		{Heading: "ENDPOINTS", Value: view.OfStatus(func(s Status) string { return s.ClientURLs(false) }), Wide: true},
	}
	v.Details = clusterDetails
	v.Sections = clusterSections
	return v
}

func healthyCell(r *resource.Resource) string {
	instances := resource.StatusOrZero[Status](r).Instances
	count := 0
	for _, instance := range instances {
		if instance.Health == Healthy {
			count++
		}
	}
	return fmt.Sprintf("%d/%d", count, max(len(r.Spec.(*Spec).Instances), len(instances)))
}

// ClientURLs lists the private or the public endpoints, as etcdctl takes them. It leaves out the instances that are
// joining or leaving, unless all are.
func (s *Status) ClientURLs(public bool) string {
	instances := slices.DeleteFunc(slices.Clone(s.Instances), func(i InstanceStatus) bool { return i.Transition != "" })
	if len(instances) == 0 {
		instances = s.Instances
	}
	var urls []string
	for _, instance := range instances {
		address := instance.PrivateIPv4
		if public {
			address = instance.PublicIPv4
		}
		if address != "" {
			urls = append(urls, fmt.Sprintf("https://%s:%d", address, s.Port))
		}
	}
	return view.List(urls)
}

func clusterDetails(r *resource.Resource) []view.Field {
	status := resource.StatusOf[Status](r)
	if status == nil {
		return nil
	}
	fields := []view.Field{{Name: "public endpoints", Value: status.ClientURLs(true)}}
	fields = append(fields, service.CommonDetails(r)...)
	fields = append(fields, view.Field{Name: "ca expires", Value: status.CAExpiresAt.Format(time.DateOnly)})
	if status.FormerCATrusted {
		const until = "trusted until `airlift etcd rotate-ca --finish`"
		fields = append(fields, view.Field{Name: "former ca", Value: until})
	}
	if !status.LastSnapshot.IsZero() {
		fields = append(fields, view.Field{Name: "last snapshot", Value: view.Age(status.LastSnapshot) + " ago"})
	}
	if status.Transfer != nil {
		fields = append(fields, view.Field{Name: "transfer", Value: status.Transfer.Message})
	}
	return fields
}

func clusterSections(r *resource.Resource) []view.Section {
	status := resource.StatusOf[Status](r)
	if status == nil {
		return nil
	}
	instances := view.Table{
		Headings: []string{"ID", "MACHINE", "ADDRESS", "ROLE", "HEALTH", "VERSION", "SIZE", "LAG", "FREE", "SEEN", ""},
	}
	aside := view.Table{Headings: []string{"MACHINE", "DIRECTORY", "SIZE"}}
	for _, i := range status.Instances {
		note := i.Transition
		if i.Drained {
			note = "drained"
		}
		row := []string{i.ID, i.Machine, i.PrivateIPv4, i.Role, i.Health, i.Version}
		instances.Rows = append(instances.Rows, slices.Concat(row, i.cells(), []string{note}))
		for _, data := range i.SetAside {
			directory := r.Spec.(*Spec).DataDir + "/" + data.Name
			aside.Rows = append(aside.Rows, []string{i.Machine, directory, view.Size(data.Bytes)})
		}
	}
	sections := []view.Section{{Title: "Instances", Table: instances}}
	if len(aside.Rows) > 0 {
		sections = append(sections, view.Section{Title: "Data set aside", Table: aside})
	}
	return sections
}

func (r Readings) cells() []string {
	if r.ObservedAt.IsZero() {
		return make([]string, 4)
	}
	lag := ""
	if r.Lag != nil {
		lag = fmt.Sprint(*r.Lag)
	}
	return []string{view.Size(r.DBSizeBytes), lag, view.Size(r.FreeBytes), view.Age(r.ObservedAt) + " ago"}
}

// SnapshotTable has a row for each snapshot, in the order given.
func SnapshotTable(snapshots []snapshot.Info) view.Table {
	table := view.Table{Headings: []string{"ID", "CLUSTER", "AGE", "SIZE", "REVISION", "VERSION", "REASON"}}
	table.Headings = append(table.Headings, "COPIES", "DRILL")
	for _, s := range snapshots {
		revision := ""
		if s.Revision != 0 {
			revision = fmt.Sprint(s.Revision)
		}
		row := []string{s.ID, s.ClusterName, view.Age(s.Time), view.Size(s.Size), revision, s.Version, s.Reason}
		table.Rows = append(table.Rows, append(row, fmt.Sprint(len(s.Copies)), drillCell(s.Verification)))
	}
	return table
}

func drillCell(result *snapshot.Verification) string {
	switch {
	case result == nil:
		return ""
	case result.Failed():
		return "failed"
	}
	return "passed"
}
