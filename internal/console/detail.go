package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

func detail(v *Visit) (Page, error) {
	pages, r, err := v.target()
	if err != nil {
		return Page{}, err
	}
	at := slices.IndexFunc(pages.Tabs, func(t Tab) bool { return t.Name == v.request.PathValue("tab") })
	if at < 0 {
		return Page{}, errNoPage()
	}
	shown := pages.Tabs[at]
	page := Page{
		Title: r.Metadata.Name, State: State(view.State(r)), Live: shown.Live,
		Crumbs: []Link{{Text: pages.Title, URL: pages.url()}},
	}
	for _, tab := range pages.Tabs {
		if v.MayHere(cmp.Or(tab.Needs, access.Read)) {
			target := strings.TrimSuffix(v.URL(r.Kind, r.Key(), tab.Name), "/")
			page.Tabs = append(page.Tabs, Link{Text: tab.Title, URL: target, Current: tab.Name == shown.Name})
		}
	}
	page.Buttons, page.Menu = v.actionLinks(pages, r)
	blocks, err := shown.Blocks(v, r)
	page.Blocks = append(v.outcome(pages), blocks...)
	return page, err
}

// outcome tells how the request fares that has led to this page.
func (v *Visit) outcome(pages KindPages) []Block {
	id := v.request.Form.Get("request")
	if !resource.IsID(id) {
		return nil
	}
	succeeded, err := v.API.Succeeded(v.Context(), pages.descriptor.Kind, id)
	switch {
	case client.HasCode(err, api.CodeUnableToReconcile):
		return []Block{{Tone: view.Bad, Text: "The request has failed: " + err.Error()}}
	case err != nil:
		return []Block{{Tone: view.Wary, Text: "The outcome of the request is unknown: " + err.Error()}}
	case succeeded:
		return []Block{{Tone: view.Good, Text: "The request is done."}}
	}
	return []Block{{Tone: view.Busy, Text: "The request is under way."}}
}

func (v *Visit) actionLinks(pages KindPages, r *resource.Resource) (buttons, menu []Link) {
	for _, action := range pages.Actions {
		if !v.offers(action, r) {
			continue
		}
		link := Link{Text: action.Title, URL: v.ActionURL(r, action.Name), Danger: action.Losses != nil}
		if action.Prominent {
			buttons = append(buttons, link)
		} else {
			menu = append(menu, link)
		}
	}
	if v.MayHere(access.Update) && !r.Deleting() {
		buttons = append(buttons, Link{Text: "Edit", URL: v.URL(r.Kind, r.Key(), "edit")})
	}
	if len(menu) == 1 {
		return append(buttons, menu...), nil
	}
	return buttons, menu
}

func summaryTab() Tab { return Tab{Title: "Summary", Live: true, Blocks: summary} }

func summary(v *Visit, r *resource.Resource) ([]Block, error) {
	var blocks []Block
	if concerns := view.Concerns(r); len(concerns) > 0 {
		block := Block{Title: "Needs attention"}
		for _, c := range concerns {
			block.Concerns = append(block.Concerns, Concern{Condition: c})
		}
		blocks = append(blocks, block)
	}
	pages := v.pagesOf(r.Kind)
	panels := pages.Panels
	if panels == nil {
		panels = defaultPanels
	}
	progress, err := progressOf(v, r)
	if err != nil {
		return nil, err
	}
	own, err := panels(v, r)
	details := []Block{{Title: "Details", Facts: v.factsOf(pages, r)}}
	if pages.Panels == nil {
		return slices.Concat(blocks, progress, details, own), err
	}
	return slices.Concat(blocks, progress, own, details), err
}

func progressOf(v *Visit, r *resource.Resource) ([]Block, error) {
	if r.Status.State == resource.Reconciled && len(r.Status.PendingSteps) == 0 {
		return nil, nil
	}
	recent, err := v.API.LastEvents(v.Context(), r.Key(), eventsShown)
	block := Block{Title: "In progress", Table: latestOnEachHost(recent.Events)}
	for _, step := range r.Status.PendingSteps {
		block.Steps = append(block.Steps, Step{Text: step})
	}
	switch {
	case len(block.Steps) == 0 && len(view.Concerns(r)) == 0:
		block.Steps = []Step{{Text: cmp.Or(r.Status.Message, "waiting for its turn"), Tone: view.Busy}}
	case len(block.Steps) > 0 && r.Status.Step != "":
		block.Steps[0].Tone = view.Busy
	default:
		block.Title = "Pending steps"
	}
	var blocks []Block
	if len(block.Steps) > 0 {
		blocks = append(blocks, block)
	}
	if output := view.LastFailure(r, recent.Events); output != "" {
		blocks = append(blocks, Block{Title: "Output of the last failure", Output: output})
	}
	return blocks, err
}

// latestOnEachHost looks at the events since the resource was last Reconciled.
func latestOnEachHost(events []resource.Event) Table {
	latest := map[string]resource.Event{}
	for _, e := range events {
		switch {
		case e.Host != "":
			latest[e.Host] = e
		case e.Type == resource.EventDone:
			clear(latest)
		}
	}
	table := Table{Headings: []string{"Host", "Last event", "Message", "When"}}
	for _, host := range slices.Sorted(maps.Keys(latest)) {
		e := latest[host]
		table.Add(Cell{Text: host}, State(e.Type), Cell{Text: e.Message, Wraps: true}, Ago(e.Time))
	}
	return table
}

func (v *Visit) factsOf(pages KindPages, r *resource.Resource) []Fact {
	kindView := pages.descriptor.View
	var facts []Fact
	referred := map[string]bool{}
	for _, reference := range r.References() {
		if id := *reference.Value; id != "" && !referred[id] && len(referred) < pageSize {
			referred[id] = true
			link := v.LinkTo(reference.Kind, id, v.names(reference.Kind, id))
			facts = append(facts, Fact{Name: capitalised(v.pagesOf(reference.Kind).Noun), Value: link})
		}
	}
	var fields []Fact
	for _, field := range kindView.Fields(r) {
		// The title, the conditions and the references tell these already.
		told := field.Name == "state" || field.Name == "step under way" || referred[field.Value] ||
			field.Name == "message" && (field.Value == r.Status.Message || len(r.Status.Conditions) > 0)
		if !told {
			fields = append(fields, Fact{Name: sentenceCase(field.Name), Value: cellUnder(field.Name, field.Value)})
		}
	}
	return append(fields, facts...)
}

func capitalised(noun string) string {
	if noun == "" {
		return ""
	}
	return strings.ToUpper(noun[:1]) + noun[1:]
}

func defaultPanels(v *Visit, r *resource.Resource) ([]Block, error) {
	users, err := v.Excerpt("Used by", client.Query{RefersTo: r.Key(), Limit: excerptSize})
	if r.Kind == resource.KindFolder {
		users.Title = "Content"
	}
	return append(v.Sections(r), withRows(users)...), err
}

// Sections returns those of the kind's view.
func (v *Visit) Sections(r *resource.Resource) []Block {
	sections := v.pagesOf(r.Kind).descriptor.View.Sections
	if sections == nil {
		return nil
	}
	return blocksOf(sections(r))
}

func blocksOf(sections []view.Section) []Block {
	var blocks []Block
	for _, section := range slices.DeleteFunc(sections, view.Section.Empty) {
		block := Block{Title: section.Title, Table: Convert(section.Table), Output: section.Output}
		for _, step := range section.Steps {
			block.Steps = append(block.Steps, Step{Text: step})
		}
		blocks = append(blocks, block)
	}
	return blocks
}
