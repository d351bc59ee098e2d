// Package form turns a Go struct into the fields of an HTML form, and what was typed there back into the struct.
//
// The state of a form is a url.Values, keyed by the paths that admission's messages use, such as
// spec.instances[0].id. So text that cannot be read yet is kept as it was typed, and an error finds its field.
package form

import (
	"cmp"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"airlift.example/airlift/internal/resource"
)

// Control is how a field is shown.
type Control string

// The controls. A Group has fields of its own, and Rows has a Group for each entry of a list.
const (
	Line     Control = "line"
	Password Control = "password"
	Text     Control = "text"
	Checkbox Control = "checkbox"
	Select   Control = "select"
	Radios   Control = "radios"
	// Checkboxes choose any number of the choices.
	Checkboxes Control = "checkboxes"
	Group      Control = "group"
	Rows       Control = "rows"
)

// Choice is one option of a field.
type Choice struct{ Value, Label string }

// Choices makes options that are shown as they are.
func Choices(values ...string) []Choice {
	choices := []Choice{}
	for _, value := range values {
		choices = append(choices, Choice{value, value})
	}
	return choices
}

// Hint is what a type cannot tell about a field. Each part is optional.
type Hint struct {
	Label, Help, Placeholder string
	Control                  Control
	// Choices, unless nil, are all that the field offers.
	Choices []Choice
	// Required makes the only choice the default.
	Required bool
	// Advanced folds the field away, and Omitted leaves it out.
	Advanced, Omitted bool
}

// Hints are by path, with [] for each index.
type Hints map[string]Hint

// Field is one input, or a group of them.
type Field struct {
	Hint
	Path   string
	Values []string
	Errors []string
	Fields []Field
}

// Value is what the field holds.
func (f Field) Value() string { return strings.Join(f.Values, "\n") }

// Holds reports whether a choice is selected.
func (f Field) Holds(value string) bool { return slices.Contains(f.Values, value) }

// HasErrors also looks at the fields inside.
func (f Field) HasErrors() bool {
	return len(f.Errors) > 0 || slices.ContainsFunc(f.Fields, Field.HasErrors)
}

var indexPattern = regexp.MustCompile(`\[\d+\]`)

// Pattern is the key of a path in Hints.
func Pattern(path string) string { return indexPattern.ReplaceAllString(path, "[]") }

// Fields describes the fields of a struct, whose own path is given.
func Fields(t reflect.Type, path string, hints Hints, values url.Values) []Field {
	var fields []Field
	for _, member := range membersOf(t, path) {
		field := Field{Hint: hints[Pattern(member.path)], Path: member.path}
		if field.Omitted {
			continue
		}
		field.Label = cmp.Or(field.Label, labelOf(member.name))
		switch t := member.valueType; {
		case t.Kind() == reflect.Struct:
			field.Control = Group
			field.Fields = Fields(t, field.Path, hints, values)
		case isRows(t):
			field.Control = Rows
			for i := range rowCount(values, field.Path) {
				row := rowPath(field.Path, i)
				field.Fields = append(field.Fields, Field{Path: row, Fields: Fields(t.Elem(), row, hints, values)})
			}
		default:
			field.describeLeaf(t)
			field.Fill(values)
		}
		fields = append(fields, field)
	}
	return fields
}

func (f *Field) describeLeaf(t reflect.Type) {
	control := Line
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		control = Checkbox
	case kind == reflect.Slice && f.Choices != nil:
		control = Checkboxes
	case f.Choices != nil:
		control = Select
	case t == reflect.TypeFor[[]string]():
		control = Text
		f.Help = strings.TrimSpace(f.Help + " One on each line.")
	case t == reflect.TypeFor[[]resource.Ports]():
		f.Help = strings.TrimSpace(f.Help + " Separate them with commas.")
	case t == reflect.TypeFor[map[string]string]():
		control = Text
		f.Help = strings.TrimSpace(f.Help + " One key=value on each line.")
	case kind == reflect.Slice || kind == reflect.Map:
		f.Help = strings.TrimSpace(f.Help + " In JSON.")
	}
	f.Control = cmp.Or(f.Control, control)
}

// Fill gives a field what was typed. Its own Values are the default, for a form that lacks it.
func (f *Field) Fill(values url.Values) {
	if values.Has(f.Path) {
		f.Values = values[f.Path]
	} else if f.Required && len(f.Choices) == 1 {
		f.Values = []string{f.Choices[0].Value}
	}
	if f.Control == Line && strings.Contains(f.Value(), "\n") {
		f.Control = Text // a browser would drop the line breaks
	}
	if f.Control == Checkboxes {
		f.Values = entriesOf(f.Value())
	}
	if f.Choices == nil {
		return
	}
	// A value that is no longer offered must not change just because the form was opened.
	for _, value := range f.Values {
		offered := slices.ContainsFunc(f.Choices, func(c Choice) bool { return c.Value == value })
		if value != "" && !offered {
			f.Choices = append(slices.Clone(f.Choices), Choice{value, value})
		}
	}
}

// Place puts an error at the innermost field that holds the path, and returns that field. It is nil if there is none.
func Place(fields []Field, path, message string) *Field {
	for i := range fields {
		field := &fields[i]
		rest, within := strings.CutPrefix(path, field.Path)
		if !within || rest != "" && !strings.ContainsAny(rest[:1], ".[ ") {
			continue
		}
		if inner := Place(field.Fields, path, message); inner != nil {
			return inner
		}
		field.Errors = append(field.Errors, message)
		return field
	}
	return nil
}

// labelOf turns dataDir into "Data dir".
func labelOf(name string) string {
	var label []rune
	for i, r := range name {
		switch {
		case i == 0:
			label = append(label, unicode.ToUpper(r))
		case unicode.IsUpper(r):
			label = append(label, ' ', unicode.ToLower(r))
		default:
			label = append(label, r)
		}
	}
	return string(label)
}
