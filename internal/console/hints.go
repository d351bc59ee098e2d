package console

import (
	"cmp"
	"maps"
	"reflect"
	"strings"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/resource"
)

// mostChoices is how many resources a field offers. With more, a name is typed.
const mostChoices = 100

// hintsOf joins the kind's own hints to what its spec tells of its references and secrets.
func (e *editor) hintsOf(pages KindPages) (form.Hints, error) {
	hints := form.Hints{
		"metadata.id":               {Omitted: true},
		"metadata.generation":       {Omitted: true},
		"metadata.deleteTime":       {Omitted: true},
		"metadata.description":      {Advanced: true},
		"metadata.labels":           {Advanced: true},
		"metadata.deleteProtection": {Advanced: true, Label: "Protect it from deletion"},
	}
	if !e.hasForm() {
		return hints, nil
	}
	if pages.Hints != nil {
		own, err := pages.Hints(e.Visit)
		if err != nil {
			return nil, err
		}
		maps.Copy(hints, own)
	}
	probe := pages.descriptor.New()
	probe.Metadata.FolderID = resource.DefaultFolderID
	form.Populate(reflect.ValueOf(probe.Spec).Elem())
	for path := range probe.Spec.Secrets() {
		hint := hints[form.Pattern(path)]
		hint.Control = cmp.Or(hint.Control, form.Password)
		if e.current.Kind != "" {
			hint.Help = "Leave it empty to keep its value."
		}
		hints[form.Pattern(path)] = hint
	}
	for _, reference := range probe.References() {
		path := strings.TrimSuffix(form.Pattern(reference.Path), "[]")
		hint, err := e.ReferenceHint(reference.Kind, hints[path])
		if err != nil {
			return nil, err
		}
		hints[path] = hint
	}
	folder := hints["metadata.folderId"]
	// A visitor who does not see the default folder has to choose one.
	folder.Required = len(folder.Choices) == 1 && folder.Choices[0].Label != "default"
	folder.Advanced = len(folder.Choices) == 1 && !folder.Required
	folder.Placeholder = "Not set"
	hints["metadata.folderId"] = folder
	return hints, nil
}

// ReferenceHint adds to a hint the resources of a kind that the visitor can see.
func (v *Visit) ReferenceHint(kind string, hint form.Hint) (form.Hint, error) {
	noun := v.pagesOf(kind).Noun
	hint.Label = cmp.Or(hint.Label, capitalised(noun))
	found, err := v.API.Search(v.Context(), client.Query{Kind: kind, Limit: mostChoices})
	switch {
	case err != nil:
	case found.Total == 0:
		hint.Help = strings.TrimSpace(hint.Help + " There is no " + noun + " yet that you can see.")
	case found.Total > mostChoices:
		hint.Help = strings.TrimSpace(hint.Help + " Type a name or an id.")
	default:
		hint.Choices = v.choicesByName(found.Resources)
	}
	return hint, err
}

// choicesByName spells references as client.MakeEditable does: by id only where a name would be ambiguous.
func (v *Visit) choicesByName(resources []*resource.Resource) []form.Choice {
	namesakes := map[string]int{}
	for _, r := range resources {
		namesakes[r.Metadata.Name]++
	}
	var choices []form.Choice
	for _, r := range resources {
		name := r.Metadata.Name
		choice := form.Choice{Value: name, Label: name}
		if namesakes[name] > 1 || resource.IsID(name) || name != strings.TrimSpace(name) {
			choice.Value = r.Metadata.ID
			choice.Label += " (" + cmp.Or(v.names(resource.KindFolder, r.Metadata.FolderID), r.Metadata.ID) + ")"
		}
		choices = append(choices, choice)
	}
	return choices
}
