package console

import (
	"net/http"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const (
	eventsShown = 200
	// logLinesShown is for each host.
	logLinesShown = 200
)

func commonTabs(kind registry.Descriptor) []Tab {
	tabs := []Tab{{Name: "events", Title: "Events", Live: true, Blocks: events}}
	if kind.Hosted {
		// It is not live, since each reading runs a command on every host.
		tabs = append(tabs, Tab{Name: "logs", Title: "Logs", Needs: access.ReadLogs, Blocks: logs})
	}
	return append(tabs, Tab{Name: "yaml", Title: "YAML", Blocks: asYAML})
}

func events(v *Visit, r *resource.Resource) ([]Block, error) {
	recent, err := v.API.LastEvents(v.Context(), r.Key(), eventsShown)
	if len(recent.Events) == 0 {
		return []Block{{Text: "There are no events."}}, err
	}
	table := Table{Headings: []string{timeHeading, "Host", "Type", "Message"}, Dense: true}
	for _, e := range slices.Backward(recent.Events) {
		table.Add(timeCell(e.Time), Cell{Text: e.Host}, State(e.Type), Cell{Text: e.Message, Output: e.Output, Wraps: true})
	}
	return []Block{{Table: table, Pager: &Pager{Text: "Newest first"}}}, err
}

func logs(v *Visit, r *resource.Resource) ([]Block, error) {
	values := v.request.Form
	block := Block{Filter: []form.Field{
		{Path: "instance", Hint: form.Hint{Label: "Instance or Machine", Control: form.Line, Placeholder: "All"}},
		{Path: "since", Hint: form.Hint{
			Label: "Since", Control: form.Select, Placeholder: "Any time", Choices: form.Choices("5m", "1h", "24h"),
		}},
	}}
	for i := range block.Filter {
		block.Filter[i].Fill(values)
	}
	request := api.LogsRequest{
		Instance: strings.TrimSpace(values.Get("instance")), Since: values.Get("since"), Tail: logLinesShown,
	}
	var reply api.Logs
	err := v.Post(r, api.VerbLogs, request, &reply)
	switch {
	case client.HasStatus(err, http.StatusForbidden):
		return nil, err
	case isRefusal(err):
		reply.Problems = []string{err.Error()}
	case err != nil:
		return nil, err
	}
	var blocks []Block
	for _, problem := range reply.Problems {
		blocks = append(blocks, Block{Tone: view.Wary, Text: problem})
	}
	block.Table = Table{Headings: []string{timeHeading, "Host", "Level", "Message"}, Dense: true}
	for _, line := range slices.Backward(reply.Lines) {
		block.Table.Add(
			timeCell(line.Time),
			Cell{Text: line.Machine},
			State(line.Level),
			Cell{Text: line.Message, Wraps: true},
		)
	}
	block.Pager = &Pager{Text: "The newest lines of each host, newest first. `airlift logs` has more, and can follow."}
	return append(blocks, block), nil
}

func asYAML(_ *Visit, r *resource.Resource) ([]Block, error) {
	text, err := yamlOf(r)
	return []Block{{Output: text}}, err
}

func yamlOf(r *resource.Resource) (string, error) {
	var text strings.Builder
	err := manifest.WriteYAML(&text, r)
	return text.String(), err
}
