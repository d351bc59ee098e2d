package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

const eventsShown = 20

// Page describes a resource, given its events from the oldest on. It has no empty field and no empty section.
func (v View) Page(r *resource.Resource, events []resource.Event) Page {
	sections := []Section{{Title: "Conditions", Table: conditionTable(r.Status.Conditions)}}
	if v.Sections != nil {
		sections = append(sections, v.Sections(r)...)
	}
	sections = append(sections,
		Section{Title: "Pending steps", Steps: r.Status.PendingSteps},
		Section{Title: "Recent events", Table: eventTable(events)},
		Section{Title: "Output of the last failure", Output: LastFailure(r, events)})
	return Page{Title: r.String(), Fields: v.Fields(r), Sections: slices.DeleteFunc(sections, Section.Empty)}
}

// Fields returns those of a resource's page that have a value.
func (v View) Fields(r *resource.Resource) []Field {
	var fields []Field
	for _, column := range v.summary() {
		fields = append(fields, Field{strings.ToLower(column.Heading), v.Cell(column, r)})
	}
	fields = append(fields,
		Field{"step under way", r.Status.Step},
		Field{"description", r.Metadata.Description},
		Field{"generation", fmt.Sprintf("%d, observed %d", r.Metadata.Generation, r.Status.ObservedGeneration)},
		Field{"last request", describeRequest(r.Status.LastChangeRequest)})
	if v.Details != nil {
		fields = append(fields, v.Details(r)...)
	}
	return slices.DeleteFunc(fields, func(field Field) bool { return field.Value == "" })
}

func describeRequest(request resource.Request) string {
	return fmt.Sprintf("%s, made by %s %s ago", request.State, request.CreatedByUser.Name, Age(request.CreateTime))
}

func conditionTable(conditions []condition.Condition) Table {
	if len(conditions) == 0 {
		return Table{}
	}
	table := Table{Headings: []string{"REASON", "HOST", "SINCE", "MESSAGE", "REMEDY"}}
	for _, c := range conditions {
		table.Rows = append(table.Rows, []string{string(c.Reason), c.Host, Age(c.Since) + " ago", c.Message, c.Remedy})
	}
	return table
}

func eventTable(events []resource.Event) Table {
	var rows [][]string
	for _, e := range events {
		// A task's start says little once it has ended, and a failure names its task.
		if e.Type != string(agent.EventTask) {
			rows = append(rows, []string{e.Time.Local().Format(time.DateTime), e.Host, e.Type, e.Message})
		}
	}
	return Table{Rows: rows[max(0, len(rows)-eventsShown):]}
}

// LastFailure returns the output of the last failure since the resource was last Reconciled, if there is any.
func LastFailure(r *resource.Resource, events []resource.Event) string {
	if r.Status.State == resource.Reconciled {
		return ""
	}
	for _, e := range slices.Backward(events) {
		wasReconciled := e.Type == resource.EventDone && e.Host == ""
		if wasReconciled {
			break
		}
		if e.Output != "" {
			return strings.TrimSpace(e.Output)
		}
	}
	return ""
}
