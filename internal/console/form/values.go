package form

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// member is a field of a struct, as JSON has it.
type member struct {
	name, path string
	index      []int
	// valueType is what the field holds, or points to.
	valueType reflect.Type
}

func membersOf(t reflect.Type, path string) []member {
	var members []member
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		valueType := field.Type
		if valueType.Kind() == reflect.Pointer {
			valueType = valueType.Elem()
		}
		members = append(members, member{name, path + "." + name, field.Index, valueType})
	}
	return members
}

// Encode puts the fields of a struct in the values, but for those that are empty.
func Encode(values url.Values, path string, from reflect.Value) {
	for _, m := range membersOf(from.Type(), path) {
		value := reflect.Indirect(from.FieldByIndex(m.index))
		switch {
		case !value.IsValid() || value.IsZero():
		case value.Kind() == reflect.Struct:
			Encode(values, m.path, value)
		case isRows(m.valueType):
			values.Set(m.path, strconv.Itoa(value.Len()))
			for i := range value.Len() {
				Encode(values, rowPath(m.path, i), value.Index(i))
			}
		default:
			values.Set(m.path, textOf(value))
		}
	}
}

func textOf(value reflect.Value) string {
	if !value.IsValid() || value.IsZero() {
		return ""
	}
	switch value := value.Interface().(type) {
	case []string:
		return strings.Join(value, "\n")
	case []resource.Ports:
		return resource.JoinPorts(value, ", ")
	case map[string]string:
		var lines []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			lines = append(lines, key+"="+value[key])
		}
		return strings.Join(lines, "\n")
	}
	if value.Kind() == reflect.String {
		return value.String()
	}
	text, _ := json.Marshal(value.Interface()) // a spec is stored as JSON
	return string(text)
}

// Decode sets the fields of a struct from the values, and adds to the problems what it cannot read.
// A field whose text is unchanged is left alone, so even a value that its control cannot spell stays as it is.
func Decode(values url.Values, path string, hints Hints, into reflect.Value, problems *resource.Problems) {
	for _, m := range membersOf(into.Type(), path) {
		hint := hints[Pattern(m.path)]
		if hint.Omitted {
			continue
		}
		field := into.FieldByIndex(m.index)
		value := reflect.New(m.valueType).Elem()
		if !field.IsZero() {
			value.Set(reflect.Indirect(field))
		}
		switch {
		case value.Kind() == reflect.Struct:
			Decode(values, m.path, hints, value, problems)
		case isRows(m.valueType):
			value.Set(decodeRows(values, m.path, hints, value, problems))
		default:
			text := withPlainBreaks(strings.Join(values[m.path], "\n"))
			if text == withPlainBreaks(textOf(value)) {
				continue
			}
			if hint.Control != Password && hint.Control != Text {
				text = strings.TrimSpace(text)
			}
			if err := parse(text, value); err != nil {
				problems.Add(m.path, "%s", err)
			}
		}
		assign(field, value)
	}
}

// withPlainBreaks undoes what a browser does to the line breaks of a form.
func withPlainBreaks(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

func decodeRows(values url.Values, path string, hints Hints, old reflect.Value, p *resource.Problems) reflect.Value {
	count := rowCount(values, path)
	rows := reflect.MakeSlice(old.Type(), count, count)
	reflect.Copy(rows, old)
	for i := range count {
		Decode(values, rowPath(path, i), hints, rows.Index(i), p)
	}
	return rows
}

// assign leaves a pointer nil for as long as it would point to nothing. One that was set stays so, since an absent
// field may mean "as it is".
func assign(field, value reflect.Value) {
	switch {
	case field.Kind() != reflect.Pointer:
		field.Set(value)
	case !field.IsNil() || !value.IsZero():
		field.Set(value.Addr())
	}
}

func parse(text string, into reflect.Value) error {
	into.SetZero()
	switch target := into.Addr().Interface().(type) {
	case *[]string:
		*target = entriesOf(text)
		return nil
	case *[]resource.Ports:
		for _, entry := range entriesOf(strings.ReplaceAll(text, ",", "\n")) {
			*target = append(*target, resource.Ports(entry))
		}
		return nil
	case *map[string]string:
		return parsePairs(text, target)
	}
	switch {
	case text == "":
	case into.Kind() == reflect.String:
		into.SetString(text)
	case json.Unmarshal([]byte(text), into.Addr().Interface()) != nil:
		return fmt.Errorf("%.80q is not %s", text, resource.DescribeType(into.Type()))
	}
	return nil
}

func entriesOf(text string) []string {
	var entries []string
	for line := range strings.Lines(text) {
		if entry := strings.TrimSpace(line); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

func parsePairs(text string, into *map[string]string) error {
	pairs := map[string]string{}
	for _, line := range entriesOf(text) {
		key, value, ok := strings.Cut(line, "=")
		if !ok {
			return fmt.Errorf("%.80q is not in the form key=value", line)
		}
		key = strings.TrimSpace(key)
		if _, repeated := pairs[key]; repeated {
			return fmt.Errorf("the key %.80q is there twice", key)
		}
		pairs[key] = strings.TrimSpace(value)
	}
	if len(pairs) > 0 {
		*into = pairs
	}
	return nil
}

// Populate gives each text of a struct a value and each list an entry, so that the struct's own methods, such as
// References, tell of every path that it can have.
func Populate(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("x")
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		Populate(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		Populate(value.Index(0))
	case reflect.Struct:
		for _, m := range membersOf(value.Type(), "") {
			Populate(value.FieldByIndex(m.index))
		}
	}
}
