package transaction

import (
	"strconv"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

func transactionView() view.View {
	count := func(r *resource.Resource) string { return strconv.Itoa(len(resource.ChildrenOf(r))) }
	return view.View{Columns: []view.Column{{Heading: "RESOURCES", Value: count}}, Sections: childSections}
}

func childSections(r *resource.Resource) []view.Section {
	var rows [][]string
	for _, child := range resource.ChildrenOf(r) {
		rows = append(rows, []string{child.Kind, child.Metadata.Name, view.State(child), child.Status.Message})
	}
	return []view.Section{{Title: "Resources", Table: view.Table{Rows: rows}}}
}
