package service

import (
	"maps"
	"regexp"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

// withRefresh adds the operation refresh. It has no work of its own: while it is pending, an outdated host needs a run.
func withRefresh(own map[string]admission.Verb) map[string]admission.Verb {
	read := func([]byte) (admission.Operation, error) {
		begin := func(*store.Tx, *resource.Resource) error { return nil }
		return admission.Operation{Arguments: struct{}{}, Begin: begin}, nil
	}
	verbs := map[string]admission.Verb{
		api.VerbRefresh: {Summary: "Bring its hosts to the daemon's playbooks and bundle", Read: read},
	}
	maps.Copy(verbs, own)
	return verbs
}

// CommandWord is how a remedy's command names a resource: by its name, or by its id if a shell would mangle that.
func CommandWord(name, id string) string {
	if plainName.MatchString(name) {
		return name
	}
	return id
}

// Warnings are those of the Machine, and those that follow from the pass's observation of it.
func (h *Host) Warnings() []error {
	warnings := h.Allocation.Warnings()
	if h.Machine != nil && h.Machine.Drained {
		warnings = append(warnings, h.Attribute(h.drained()))
	}
	if h.Outdated && !h.Retired {
		r := h.pass.Resource
		name := CommandWord(r.Metadata.Name, r.Metadata.ID)
		outdated := condition.New(condition.OutdatedContent, "it runs older content than the daemon has").
			WithRemedy("`airlift refresh %s %s` rolls that out", r.Kind, name)
		warnings = append(warnings, h.Attribute(outdated))
	}
	return warnings
}
