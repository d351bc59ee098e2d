package roles

import (
	"fmt"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// reference is the one piece of Jinja that Vars follows: a plain variable.
var reference = regexp.MustCompile(`\{\{ (\w+) \}\}`)

// Variables are those of a role's vars/main.yml, the one source of its ports, paths and names.
type Variables map[string]string

// Vars returns the role's variables that are a text or a number, for Go and for scripts. A variable may refer to
// those above it. It panics on a file that cannot be read, since the files are embedded.
func Vars(role string) Variables {
	text, err := files.ReadFile(role + "/vars/main.yml")
	if err != nil {
		panic(err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		panic(err)
	}
	vars := Variables{}
	entries := document.Content[0].Content
	for i := 0; i < len(entries); i += 2 {
		name, value := entries[i], entries[i+1]
		if value.Kind == yaml.ScalarNode {
			vars[name.Value] = reference.ReplaceAllStringFunc(value.Value, vars.resolve)
		}
	}
	return vars
}

// resolve leaves a reference to a variable of the run as it is.
func (v Variables) resolve(expression string) string {
	if value, ok := v[reference.FindStringSubmatch(expression)[1]]; ok {
		return value
	}
	return expression
}

// Text panics if the role has no such variable.
func (v Variables) Text(name string) string {
	value, ok := v[name]
	if !ok {
		panic(fmt.Sprintf("no role variable %s", name))
	}
	return value
}

// Int panics if the role has no such number.
func (v Variables) Int(name string) int {
	number, err := strconv.Atoi(v.Text(name))
	if err != nil {
		panic(err)
	}
	return number
}
