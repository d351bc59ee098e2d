package view

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

func example() *resource.Resource {
	r := &resource.Resource{Kind: "Cache"}
	r.Metadata = resource.Metadata{ID: "id", Name: "<b>\n", Labels: map[string]string{"b": "2", "a": "1"}}
	r.Status = resource.Status{State: resource.Reconciling, Paused: true, CreateTime: time.Now().Add(-3 * time.Hour)}
	return r
}

func TestTableWithoutAViewHasTheCommonColumnsAndRawText(t *testing.T) {
	assert.Equal(t, Table{
		Headings: []string{"NAME", "STATE", "AGE", "ID", "LABELS", "OBSERVED", "FOLDER", "MESSAGE"},
		Rows:     [][]string{{"<b>\n", "Reconciling (paused)", "3h", "id", "a=1,b=2", "", "", ""}},
	}, View{}.Table([]*resource.Resource{example()}, true))
}

func TestNarrowTableLeavesOutWideColumnsAndShowsWarnings(t *testing.T) {
	v := View{
		Columns: []Column{
			{Heading: "SIZE", Value: func(*resource.Resource) string { return "2" }},
			{Heading: "PATH", Value: func(*resource.Resource) string { return "/srv" }, Wide: true},
		},
		Warnings: func(*resource.Resource) []string { return []string{"slow", "old"} },
	}
	failing := example()
	failing.Status.Message = "down"
	table := v.Table([]*resource.Resource{example(), failing}, false)
	assert.Equal(t, []string{"NAME", "STATE", "SIZE", "AGE", "MESSAGE"}, table.Headings)
	assert.Equal(t, []string{"2", "3h", "slow; old"}, table.Rows[0][2:])
	assert.Equal(t, "down", table.Rows[1][4])
	assert.Equal(t, table.Headings, v.Table(nil, false).Headings)
}

func TestPageHasNothingEmpty(t *testing.T) {
	page := View{}.Page(example(), nil)
	assert.Empty(t, page.Sections)
	var names []string
	for _, field := range page.Fields {
		names = append(names, field.Name)
	}
	assert.Equal(t, []string{"state", "age", "id", "labels", "generation", "last request"}, names)
}

func TestPageShowsConditions(t *testing.T) {
	r := example()
	r.Status.Conditions = []condition.Condition{{
		Reason: condition.Unreachable, Host: "vm-1", Message: "no answer", Remedy: "start it",
		Since: time.Now().Add(-5 * time.Minute),
	}}
	assert.Equal(t, []Section{{Title: "Conditions", Table: Table{
		Headings: []string{"REASON", "HOST", "SINCE", "MESSAGE", "REMEDY"},
		Rows:     [][]string{{"Unreachable", "vm-1", "5m ago", "no answer", "start it"}},
	}}}, View{}.Page(r, nil).Sections)
}

func TestPageShowsTheLatestEventsWithoutTasks(t *testing.T) {
	var events []resource.Event
	for i := range 30 {
		events = append(events, resource.Event{Message: fmt.Sprint(i)}, resource.Event{Type: string(agent.EventTask)})
	}
	rows := View{}.Page(example(), events).Sections[0].Table.Rows
	require.Len(t, rows, eventsShown)
	assert.Equal(t, "10", rows[0][3])
	assert.Equal(t, "29", rows[eventsShown-1][3])
}

func TestOutputIsOfAFailureSinceTheLastSuccess(t *testing.T) {
	r := example()
	events := []resource.Event{
		{Type: resource.EventFailed, Output: "first\n"},
		{Type: resource.EventFailed, Output: "second\n"},
		{Type: resource.EventDone, Host: "vm-2"},
	}
	assert.Equal(t, "second", LastFailure(r, events))
	assert.Empty(t, LastFailure(r, append(events, resource.Event{Type: resource.EventDone})))
	r.Status.State = resource.Reconciled
	assert.Empty(t, LastFailure(r, events))
}
