package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const (
	pageSize = 50
	showFree = "free"
)

func list(v *Visit) (Page, error) {
	pages, err := v.kind()
	if err != nil {
		return Page{}, err
	}
	if !v.May(access.Read, pages.Kind) {
		return Page{}, forbidden(access.Read, "any "+pages.Noun)
	}
	page := Page{Title: pages.Title, Live: true}
	if v.May(access.Create, pages.Kind) {
		page.Buttons = []Link{{Text: "New " + pages.Noun, URL: v.NewURL(pages.Kind), Primary: true}}
	}
	block, err := v.filtered(pages, func(all []*resource.Resource) Table { return v.TableOf(pages.Kind, all) })
	page.Blocks = []Block{block}
	return page, err
}

func searchAll(v *Visit) (Page, error) {
	block, err := v.filtered(KindPages{}, v.mixedTable)
	return Page{Title: "Search", Blocks: []Block{block}}, err
}

// filtered returns one page of a kind's resources, or of all, as the request's filter selects them.
func (v *Visit) filtered(pages KindPages, table func([]*resource.Resource) Table) (Block, error) {
	values := v.request.Form
	query := client.Query{
		Kind: pages.Kind, Text: strings.TrimSpace(values.Get("text")), Selector: strings.TrimSpace(values.Get("labels")),
		FolderID: values.Get("folder"), RefersTo: values.Get("refersTo"), Unclaimed: values.Get("show") == showFree,
	}
	if !query.Unclaimed {
		query.Concern = values.Get("show")
	}
	var block Block
	var err error
	block.Filter, err = v.filterFields(pages)
	if err != nil {
		return block, err
	}
	found, pager, err := v.searchPage(query, pageSize)
	switch {
	case client.HasStatus(err, http.StatusBadRequest):
		block.Filter[1].Errors = []string{err.Error()}
		return block, nil
	case found.Total == 0 && query == client.Query{Kind: pages.Kind}:
		return Block{Text: strings.TrimSpace("There are none yet. " + pages.About)}, err
	}
	block.Table = table(found.Resources)
	block.Pager = pager
	return block, err
}

func (v *Visit) filterFields(pages KindPages) ([]form.Field, error) {
	show := []form.Choice{
		{Value: api.ConcernAttention, Label: "Needs attention"}, {Value: api.ConcernWorking, Label: "In progress"},
	}
	if pages.Claimable {
		show = append(show, form.Choice{Value: showFree, Label: "Free"})
	}
	fields := []form.Field{
		{Path: "text", Hint: form.Hint{Label: "Name", Control: form.Line}},
		{Path: "labels", Hint: form.Hint{Label: "Labels", Control: form.Line, Placeholder: "rack=r1"}},
		{Path: "show", Hint: form.Hint{Label: "State", Control: form.Select, Placeholder: "All", Choices: show}},
	}
	folders, err := v.API.Search(v.Context(), client.Query{Kind: resource.KindFolder, Limit: pageSize})
	if folders.Total > 1 || v.request.Form.Get("folder") != "" {
		hint := form.Hint{Label: "Folder", Control: form.Select, Placeholder: "All", Choices: ChoicesByID(folders.Resources)}
		fields = append(fields, form.Field{Path: "folder", Hint: hint})
	}
	for i := range fields {
		fields[i].Fill(v.request.Form)
	}
	return fields, err
}

// ChoicesByID offers resources by their names.
func ChoicesByID(resources []*resource.Resource) []form.Choice {
	choices := []form.Choice{}
	for _, r := range resources {
		choices = append(choices, form.Choice{Value: r.Key(), Label: r.Metadata.Name})
	}
	return choices
}

// searchPage returns the page of the matches that the request's offset asks for.
func (v *Visit) searchPage(query client.Query, size int) (api.Found, *Pager, error) {
	offset, _ := strconv.Atoi(v.request.Form.Get("offset")) // without one, it is the first page
	query.Offset = max(0, offset)
	query.Limit = size
	found, err := v.API.Search(v.Context(), query)
	at := func(offset int) string {
		values := maps.Clone(v.request.Form)
		values.Set("offset", strconv.Itoa(offset))
		values.Del("notice")
		return "?" + values.Encode()
	}
	end := query.Offset + len(found.Resources)
	pager := &Pager{Text: fmt.Sprintf("%d to %d of %d", query.Offset+1, end, found.Total)}
	if len(found.Resources) == 0 {
		pager.Text = "Nothing matches."
	}
	if query.Offset > 0 {
		pager.Previous = at(max(0, min(query.Offset, found.Total)-size))
	}
	if end < found.Total {
		pager.Next = at(end)
	}
	return found, pager, err
}

// TableOf has a row for each resource, and the columns of the kind's view that have any value.
func (v *Visit) TableOf(kind string, resources []*resource.Resource) Table {
	kindView := v.pagesOf(kind).descriptor.View.WithNames(v.names)
	table := Table{Headings: []string{"Name"}}
	for _, r := range resources {
		table.Add(v.LinkTo(kind, r.Key(), r.Metadata.Name))
	}
	for _, column := range kindView.TableColumns(false)[1:] {
		cells := make([]Cell, len(resources))
		for i, r := range resources {
			cells[i] = v.cellOf(kindView, column, r)
		}
		if !slices.ContainsFunc(cells, func(c Cell) bool { return c.Text != "" }) {
			continue
		}
		table.Headings = append(table.Headings, sentenceCase(column.Heading))
		for i, cell := range cells {
			table.Rows[i] = append(table.Rows[i], cell)
		}
	}
	return table
}

func (v *Visit) cellOf(kindView view.View, column view.Column, r *resource.Resource) Cell {
	text := kindView.Cell(column, r)
	if column.Refers != "" {
		return v.LinkTo(column.Refers, column.Value(r), text)
	}
	return cellUnder(column.Heading, text)
}

// cellUnder makes a cell from a view's text.
func cellUnder(heading, text string) Cell {
	const longestUnbroken = 40
	if view.HasTone(heading) {
		return State(text)
	}
	return Cell{Text: text, Wraps: len(text) > longestUnbroken}
}

// Convert returns a view's table as the console's.
func Convert(from view.Table) Table {
	var table Table
	for _, heading := range from.Headings {
		table.Headings = append(table.Headings, sentenceCase(heading))
	}
	for _, row := range from.Rows {
		cells := make([]Cell, len(row))
		for i, text := range row {
			heading := ""
			if i < len(from.Headings) {
				heading = from.Headings[i]
			}
			cells[i] = cellUnder(heading, text)
		}
		table.Add(cells...)
	}
	return table
}

// mixedTable is for resources of several kinds.
func (v *Visit) mixedTable(resources []*resource.Resource) Table {
	table := Table{Headings: []string{"Name", "Kind", "State", "Message"}}
	for _, r := range resources {
		table.Add(v.LinkTo(r.Kind, r.Key(), r.Metadata.Name), Cell{Text: v.pagesOf(r.Kind).Noun},
			State(view.State(r)), Cell{Text: r.Status.Message, Wraps: true})
	}
	return table
}

// Excerpt returns a block with the first resources that match, and a link to all if there are more.
func (v *Visit) Excerpt(title string, query client.Query) (Block, error) {
	found, err := v.API.Search(v.Context(), query)
	block := Block{Title: title}
	all := "/search"
	if query.Kind == "" {
		block.Table = v.mixedTable(found.Resources)
	} else {
		block.Table = v.TableOf(query.Kind, found.Resources)
		all = v.ListURL(query.Kind)
	}
	show := query.Concern
	if query.Unclaimed {
		show = showFree
	}
	if found.Total > len(found.Resources) {
		all += Query("show", show, "refersTo", query.RefersTo, "folder", query.FolderID)
		block.Links = []Link{{Text: fmt.Sprintf("All %d", found.Total), URL: all}}
	}
	return block, err
}
