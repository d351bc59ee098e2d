package inventory

import "strings"

// Variables are by name.
type Variables map[string]Value

func (v Variables) has(name string) bool {
	_, found := v[name]
	return found
}

// Value is what a variable holds.
type Value struct {
	Form Form
	// Text is set for a Scalar. A number is as it was typed, and a Boolean is true or false.
	Text string
}

// Form is the sort of a Value.
type Form int

// Only a Scalar can be carried over.
const (
	Scalar Form = iota
	Null
	Collection
	Template
	Encrypted
)

func textValue(text string) Value {
	for _, opening := range []string{"{{", "{%", "{#"} {
		if strings.Contains(text, opening) {
			return Value{Form: Template}
		}
	}
	return Value{Text: text}
}

// obstacle completes "the variable is ...", for a value that is no Scalar.
func (v Value) obstacle() string {
	switch v.Form {
	case Template:
		return "a Jinja template"
	case Encrypted:
		return "encrypted by Ansible Vault"
	case Collection:
		return "a list or a mapping"
	}
	return "empty"
}
