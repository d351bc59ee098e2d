package addon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

// suppliedPrefix begins the variables that Airlift gives to every role.
const suppliedPrefix = "airlift_"

// ansibleTypes are all that an argument spec may name.
const ansibleTypes = "str, int, float, bool, list, dict, path, raw, json, jsonarg, bytes, bits"

// Options are those of a role's argument spec, by name.
type Options map[string]Option

// Option is the part of Ansible's description of an argument that decides whether a value is valid.
type Option struct {
	Type     string  `json:"type,omitempty"     yaml:"type"`
	Elements string  `json:"elements,omitempty" yaml:"elements"`
	Required bool    `json:"required,omitempty" yaml:"required"`
	Choices  []any   `json:"choices,omitempty"  yaml:"choices"`
	Options  Options `json:"options,omitempty"  yaml:"options"`
	NoLog    bool    `json:"-"                  yaml:"no_log"`
}

// readOptions looks where Ansible does.
func readOptions(name string, role fs.FS) (Options, error) {
	for _, file := range []string{"argument_specs.yml", "argument_specs.yaml", "main.yml", "main.yaml"} {
		text, err := fs.ReadFile(role, "meta/"+file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		options, err := parseOptions(name, text)
		if err != nil {
			return nil, fmt.Errorf("meta/%s: %w", file, err)
		}
		return options, nil
	}
	return Options{}, nil
}

func parseOptions(name string, text []byte) (Options, error) {
	var meta struct {
		Specs struct {
			Main struct{ Options Options }
		} `yaml:"argument_specs"`
	}
	if err := yaml.Unmarshal(text, &meta); err != nil {
		return nil, manifest.Explain(err, text)
	}
	options := meta.Specs.Main.Options
	maps.DeleteFunc(options, func(option string, _ Option) bool { return strings.HasPrefix(option, suppliedPrefix) })
	for _, option := range slices.Sorted(maps.Keys(options)) {
		// Settings are variables of the whole run, so they must not be taken for another role's.
		if !strings.HasPrefix(option, name+"_") {
			return nil, fmt.Errorf("the option %s must begin with %s_", option, name)
		}
		if options[option].holdsSecret() {
			return nil, fmt.Errorf("the option %s has no_log, but settings are shown to all who may read the service", option)
		}
	}
	return options, options.checkTypes("")
}

// checkTypes finds a misspelt type as the bundle is built. Ansible would find it on a host, where no fix is at hand.
func (all Options) checkTypes(prefix string) error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		option := all[name]
		for _, named := range []string{option.Type, option.Elements} {
			if named != "" && !slices.Contains(strings.Split(ansibleTypes, ", "), named) {
				return fmt.Errorf("the option %s%s names the type %q; Ansible has %s", prefix, name, named, ansibleTypes)
			}
		}
		if err := option.Options.checkTypes(prefix + name + "."); err != nil {
			return err
		}
	}
	return nil
}

func (o Option) holdsSecret() bool {
	return o.NoLog || slices.ContainsFunc(slices.Collect(maps.Values(o.Options)), Option.holdsSecret)
}

// check takes values as JSON decodes them.
func (all Options) check(p *resource.Problems, path string, values map[string]any) {
	names := slices.Sorted(maps.Keys(all))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, known := all[name]; !known {
			p.Add(path, "%.80q is not a setting; it takes %s", name, cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	for _, name := range names {
		value, given := values[name]
		if given {
			all[name].check(p, path+"."+name, value)
		} else if all[name].Required {
			p.Add(path+"."+name, "is required")
		}
	}
}

// check is stricter than Ansible, which would take "8" for a number and then give the role the text.
func (o Option) check(p *resource.Problems, path string, value any) {
	if wanted, fits := typeOf(cmp.Or(o.Type, "str"), value); !fits {
		p.Add(path, "must be %s", wanted)
		return
	}
	if list, isList := value.([]any); isList && o.Type == "list" {
		element := Option{Type: cmp.Or(o.Elements, "raw"), Choices: o.Choices, Options: o.Options}
		for i, entry := range list {
			element.check(p, fmt.Sprintf("%s[%d]", path, i), entry)
		}
		return
	}
	if fields, isMap := value.(map[string]any); isMap && o.Options != nil {
		o.Options.check(p, path, fields)
	}
	var choices []string
	for _, choice := range o.Choices {
		choices = append(choices, asJSON(choice))
	}
	if len(choices) > 0 && !slices.Contains(choices, asJSON(value)) {
		p.Add(path, "must be one of %s", strings.Join(choices, ", "))
	}
}

// typeOf leaves the rarer types to Ansible, which checks all again on the host.
func typeOf(name string, value any) (wanted string, fits bool) {
	switch name {
	case "str", "path":
		_, fits = value.(string)
		return "text; put it in quotes", fits
	case "int":
		number, isNumber := value.(float64)
		return "a whole number", isNumber && number == math.Trunc(number) && math.Abs(number) <= 1<<53
	case "float":
		_, fits = value.(float64)
		return "a number", fits
	case "bool":
		_, fits = value.(bool)
		return "true or false", fits
	case "list":
		_, fits = value.([]any)
		return "a list", fits
	case "dict":
		_, fits = value.(map[string]any)
		return "a mapping", fits
	}
	return "", true
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it has come from JSON
	return string(text)
}
