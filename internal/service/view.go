package service

import (
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// DefaultView shows what all services have. One with more to tell begins with it, and replaces some of its parts.
func DefaultView() view.View {
	return view.View{
		Columns:  []view.Column{{Heading: "HOSTS", Value: hostNames}, AddonsColumn()},
		Details:  CommonDetails,
		Sections: hostSections,
		Warnings: func(r *resource.Resource) []string { return commonOrZero(r).Warnings },
	}
}

// AddonsColumn lists the addons that are installed.
func AddonsColumn() view.Column {
	addons := func(r *resource.Resource) string { return view.List(commonOrZero(r).Addons) }
	return view.Column{Heading: "ADDONS", Value: addons}
}

// CommonDetails returns the fields that all services have on their detail page.
func CommonDetails(r *resource.Resource) []view.Field {
	return []view.Field{{Name: "node_exporter", Value: view.List(commonOrZero(r).NodeExporterEndpoints)}}
}

func commonOrZero(r *resource.Resource) CommonStatus {
	if common := CommonOf(r); common != nil {
		return *common
	}
	return CommonStatus{}
}

func hostNames(r *resource.Resource) string {
	var names []string
	for _, host := range HostsOf(r) {
		names = append(names, host.Name)
	}
	return view.List(names)
}

func hostSections(r *resource.Resource) []view.Section {
	hosts := HostsOf(r)
	if len(hosts) == 0 {
		return nil
	}
	table := view.Table{Headings: []string{"MACHINE", "ADDRESS"}}
	for _, host := range hosts {
		table.Rows = append(table.Rows, []string{host.Name, host.PrivateIPv4})
	}
	return []view.Section{{Title: "Hosts", Table: table}}
}
