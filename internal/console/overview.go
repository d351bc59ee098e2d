package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const (
	// excerptSize is how many resources a block shows that is not a page's subject.
	excerptSize  = 10
	changesShown = 8
)

func overview(v *Visit) (Page, error) {
	page := Page{Title: "Overview", Live: true}
	for _, part := range []func(*Visit) ([]Block, error){
		daemonProblems, troubles, workUnderWay, services, v.console.Site.Overview, recentChanges,
	} {
		if part == nil {
			continue
		}
		blocks, err := part(v)
		if err != nil {
			return page, err
		}
		page.Blocks = append(page.Blocks, blocks...)
	}
	return page, nil
}

func daemonProblems(v *Visit) ([]Block, error) {
	daemon, err := v.API.Daemon(v.Context())
	var blocks []Block
	for _, problem := range daemon.Problems {
		blocks = append(blocks, Block{Tone: view.Bad, Text: problem})
	}
	return blocks, err
}

func troubles(v *Visit) ([]Block, error) {
	found, err := v.API.Search(v.Context(), client.Query{Concern: api.ConcernAttention, Limit: excerptSize})
	if found.Total == 0 {
		return []Block{{Tone: view.Good, Text: "No resource needs attention."}}, err
	}
	block := Block{Title: "Needs attention", Concerns: v.concernsOf(found.Resources)}
	if found.Total > len(found.Resources) {
		block.Links = []Link{{Text: fmt.Sprintf("All %d resources", found.Total), URL: "/attention"}}
	}
	return []Block{block}, err
}

func attention(v *Visit) (Page, error) {
	found, pager, err := v.searchPage(client.Query{Concern: api.ConcernAttention}, pageSize)
	block := Block{Concerns: v.concernsOf(found.Resources), Pager: pager}
	return Page{Title: "Needs attention", Live: true, Blocks: []Block{block}}, err
}

func (v *Visit) concernsOf(resources []*resource.Resource) []Concern {
	var concerns []Concern
	for _, r := range resources {
		of := v.LinkTo(r.Kind, r.Key(), v.pagesOf(r.Kind).Noun+" "+r.Metadata.Name)
		for _, c := range view.Concerns(r) {
			concerns = append(concerns, Concern{Condition: c, Of: of})
		}
	}
	return concerns
}

func workUnderWay(v *Visit) ([]Block, error) {
	block, err := v.Excerpt("In progress", client.Query{Concern: api.ConcernWorking, Limit: excerptSize})
	return withRows(block), err
}

// withRows leaves out the blocks whose tables are empty.
func withRows(blocks ...Block) []Block {
	return slices.DeleteFunc(blocks, func(b Block) bool { return len(b.Table.Rows) == 0 })
}

func services(v *Visit) ([]Block, error) {
	var blocks []Block
	for _, pages := range v.console.pages {
		if !pages.descriptor.Hosted {
			continue
		}
		block, err := v.Excerpt(pages.Title, client.Query{Kind: pages.Kind, Limit: pageSize})
		if err != nil {
			return nil, err
		}
		if v.May(access.Create, pages.Kind) {
			block.Links = append(block.Links, Link{Text: "New " + pages.Noun, URL: v.NewURL(pages.Kind)})
		}
		blocks = append(blocks, withRows(block)...)
	}
	if len(blocks) > 0 || v.console.Site.Guide == nil {
		return blocks, nil
	}
	steps, err := v.console.Site.Guide(v)
	if len(steps) == 0 {
		return []Block{{Title: "Services", Text: "There are none that you may see."}}, err
	}
	return []Block{{Title: "Get started", Steps: steps}}, err
}

func recentChanges(v *Visit) ([]Block, error) {
	var reply api.Changes
	err := v.API.Call(v.Context(), http.MethodGet, "/changes", nil, &reply)
	table := Table{Headings: []string{"When", "By", "Action", "Resource", "State"}}
	for _, c := range reply.Changes[:min(changesShown, len(reply.Changes))] {
		subject := v.LinkTo(c.Kind, c.ResourceID, v.pagesOf(c.Kind).Noun+" "+c.Name)
		if c.Action == "delete" {
			subject.URL = ""
		}
		table.Add(Ago(c.Time), Cell{Text: c.User.Name}, Cell{Text: c.Action}, subject, State(string(c.State)))
	}
	return withRows(Block{Title: "Recent changes", Table: table}), err
}

// Ago returns a cell with the age of something.
func Ago(t time.Time) Cell { return Cell{Text: view.Age(t) + " ago"} }

// timeHeading is that of a column of timeCells. A page is the same for every visitor, so all times are in UTC.
const timeHeading = "Time (UTC)"

func timeCell(t time.Time) Cell { return Cell{Text: t.UTC().Format(time.DateTime)} }

func auditLog(v *Visit) (Page, error) {
	before := v.request.Form.Get("before")
	var log api.AuditLog
	path := "/audit" + Query("before", before, "maxPageSize", strconv.Itoa(pageSize))
	err := v.API.Call(v.Context(), http.MethodGet, path, nil, &log)
	table := Table{Headings: []string{timeHeading, "By", "Action", "Resource", "Outcome", "Detail"}}
	for _, e := range log.Entries {
		detail := e.Detail
		if e.Omitted > 0 {
			detail += fmt.Sprintf(" (and %d more, which have no entry)", e.Omitted)
		}
		table.Add(timeCell(e.Time), Cell{Text: e.User.Name}, Cell{Text: e.Action},
			v.LinkTo(e.Kind, e.ResourceID, e.Kind+" "+e.Name), State(e.Outcome), Cell{Text: detail, Wraps: true})
	}
	pager := &Pager{Text: "Newest first"}
	if before != "" {
		pager.Previous = "/audit"
	}
	if len(log.Entries) == pageSize {
		pager.Next = "?before=" + strconv.FormatInt(log.Cursor, 10)
	}
	return Page{Title: "Audit log", Blocks: []Block{{Table: table, Pager: pager}}}, err
}
