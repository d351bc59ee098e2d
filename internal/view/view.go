// Package view turns resources into tables and detail pages that are plain data, for any front end to render.
//
// A kind describes what is its own in a View. The rest, such as a resource's name, state, conditions and events, is
// the same for all kinds. No text here is escaped or aligned: it may come from a user or a host, and a renderer must
// keep it from being read as markup or as a terminal's control codes.
package view

import "airlift.example/airlift/internal/resource"

// View is what one kind adds to its table and its detail page. The zero value adds nothing, and suits a kind that has
// no view of its own. Each function must also take a resource that has no status of its own yet.
type View struct {
	// Columns stand between a resource's state and its age. They are fields of the detail page too.
	Columns []Column
	// Details returns the fields that only the detail page has.
	Details func(*resource.Resource) []Field
	// Sections returns the kind's own parts of the detail page.
	Sections func(*resource.Resource) []Section
	// Warnings returns what needs attention. They stand in for a status that has no message.
	Warnings func(*resource.Resource) []string

	// names is set by WithNames.
	names func(kind, id string) string
}

// WithNames returns a view that shows references by the names that the function gives, and not as ids.
func (v View) WithNames(names func(kind, id string) string) View {
	v.names = names
	return v
}

// Cell returns a resource's value in a column.
func (v View) Cell(column Column, r *resource.Resource) string {
	value := column.Value(r)
	if column.Refers == "" || v.names == nil {
		return value
	}
	return v.names(column.Refers, value)
}

// Column is one value that each resource of a kind has.
type Column struct {
	// Heading is in capitals.
	Heading string
	Value   func(*resource.Resource) string
	// Wide leaves the column out of a narrow table.
	Wide bool
	// Refers is set if the value is the id of a resource, and is that resource's kind.
	Refers string
	// Ages says that the value changes with time alone.
	Ages bool
}

// Table is rows of text. An empty cell has no value.
type Table struct {
	// Headings is empty for rows that explain themselves.
	Headings []string
	Rows     [][]string
}

// Page tells all about one resource.
type Page struct {
	Title    string
	Fields   []Field
	Sections []Section
}

// Field is a value with its name.
type Field struct {
	Name  string
	Value string
}

// Section is a part of a page. It has one of a table, steps and output.
type Section struct {
	Title string
	Table Table
	// Steps are in their order.
	Steps []string
	// Output is what a program printed, with its line breaks and tabs.
	Output string
}

// Empty reports whether the section has nothing to show but its title.
func (s Section) Empty() bool {
	hasTable := len(s.Table.Headings) > 0 || len(s.Table.Rows) > 0
	return !hasTable && len(s.Steps) == 0 && s.Output == ""
}
