package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/resource"
)

// TableColumns returns those of a table, beginning with the name.
func (v View) TableColumns(wide bool) []Column {
	columns := append([]Column{{Heading: "NAME", Value: name}}, v.summary()...)
	return slices.DeleteFunc(columns, func(column Column) bool { return column.Wide && !wide })
}

// Table has a row for each resource, in the order given.
func (v View) Table(resources []*resource.Resource, wide bool) Table {
	columns := v.TableColumns(wide)
	var table Table
	for _, column := range columns {
		table.Headings = append(table.Headings, column.Heading)
	}
	for _, r := range resources {
		row := make([]string, len(columns))
		for i, column := range columns {
			row[i] = v.Cell(column, r)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// summary returns the columns that a table and a page share.
func (v View) summary() []Column {
	return slices.Concat(
		[]Column{{Heading: "STATE", Value: State}},
		v.Columns,
		[]Column{
			{Heading: "AGE", Value: func(r *resource.Resource) string { return Age(r.Status.CreateTime) }, Ages: true},
			{Heading: "ID", Value: func(r *resource.Resource) string { return r.Metadata.ID }, Wide: true},
			{Heading: "LABELS", Value: labels, Wide: true},
			{Heading: "OBSERVED", Value: observed, Wide: true, Ages: true},
			{Heading: "FOLDER", Value: folder, Wide: true, Refers: resource.KindFolder},
			{Heading: "MESSAGE", Value: v.message},
		})
}

func name(r *resource.Resource) string { return r.Metadata.Name }

func folder(r *resource.Resource) string { return r.Metadata.FolderID }

func observed(r *resource.Resource) string {
	if r.Status.ObservedAt.IsZero() {
		return ""
	}
	return Age(r.Status.ObservedAt) + " ago"
}

func labels(r *resource.Resource) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(r.Metadata.Labels)) {
		pairs = append(pairs, key+"="+r.Metadata.Labels[key])
	}
	return List(pairs)
}

func (v View) message(r *resource.Resource) string {
	if r.Status.Message != "" || v.Warnings == nil {
		return r.Status.Message
	}
	return strings.Join(v.Warnings(r), "; ")
}

// State is a resource's state, and whether it is being deleted, is paused or is drained.
func State(r *resource.Resource) string {
	state := string(r.Status.State)
	if r.Deleting() {
		state += " (deleting)"
	}
	if r.Status.Paused {
		state += " (paused)"
	}
	if r.Status.Drained {
		state += " (drained)"
	}
	return state
}

// Age is the time since then in one unit, such as 90s or 3d.
func Age(since time.Time) string {
	const day = 24 * time.Hour
	age := max(0, time.Since(since))
	switch {
	case age < 2*time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/day)
	}
}

// Size is a number of bytes in megabytes.
func Size(bytes int64) string {
	if bytes >= 10e9 {
		return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

// List puts several values in one cell.
func List(values ...[]string) string { return strings.Join(slices.Concat(values...), ",") }

// Optional is empty for a field that is not set.
func Optional(value *string) string {
	if value == nil {
		return ""
	}
	return *value
}

// OfSpec makes a Column's Value from a function of the spec, which must be an S.
func OfSpec[S resource.Spec](value func(S) string) func(*resource.Resource) string {
	return func(r *resource.Resource) string { return value(r.Spec.(S)) }
}

// OfStatus makes a Column's Value from a function of the kind's own status, which is zero while there is none.
func OfStatus[T any](value func(T) string) func(*resource.Resource) string {
	return func(r *resource.Resource) string { return value(resource.StatusOrZero[T](r)) }
}
