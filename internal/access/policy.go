// Package access decides what a user may do. Whatever no rule grants is denied.
package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// Action is what a rule grants.
type Action string

// The actions.
const (
	Read        Action = "read"
	ReadSecrets Action = "readSecrets"
	// ReadLogs is for what a host can tell beyond the status: its journal and its facts.
	ReadLogs Action = "readLogs"
	Create   Action = "create"
	// Update also covers operations, such as pause.
	Update Action = "update"
	Delete Action = "delete"
	// Use is for referring to a resource, and for claiming a Machine.
	Use   Action = "use"
	Audit Action = "audit"
)

const (
	everything = "*"
	maxRules   = 200
)

// Actions lists all.
func Actions() []Action {
	return []Action{Read, ReadSecrets, ReadLogs, Create, Update, Delete, Use, Audit}
}

func actionsNamed(name string) []Action {
	all := Actions()
	name = strings.ReplaceAll(name, "-", "")
	switch strings.ToLower(name) {
	case everything:
		return all
	case "write":
		return []Action{Create, Update, Delete, Use}
	}
	return slices.DeleteFunc(all, func(a Action) bool { return !strings.EqualFold(string(a), name) })
}

// subject is what a `when` expression sees of a resource.
type subject struct {
	ID       string            `expr:"id"`
	Kind     string            `expr:"kind"`
	Name     string            `expr:"name"`
	Labels   map[string]string `expr:"labels"`
	Folder   string            `expr:"folder"`
	FolderID string            `expr:"folderId"`
	// FolderIDs holds the folder's id and those of all folders around it.
	FolderIDs []string `expr:"folderIds"`
	// Match has the name matchFunction.
	Match func(text, pattern string) (bool, error) `expr:"bounded matches"`
}

type rule struct {
	actions []Action
	kinds   []string
	// anyKind is set by a "*" among the resources, and unlimited if the rule has no limit at all.
	anyKind, unlimited bool
	when               *condition
	// tooCostly is set if the condition is over the budget.
	tooCostly bool
}

// words is a text or a list of them.
type words []string

func (w *words) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		*w = words{one}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(w))
}

type writtenRule struct {
	Action    words  `json:"action"`
	Resources words  `json:"resources"`
	When      string `json:"when"`
}

// Check returns all that is wrong with a policy's content, one line for each fault.
func Check(kinds resource.Kinds, content string) error {
	rules, err := parse(kinds, content)
	for i, r := range rules {
		if r.tooCostly {
			err = errors.Join(err, fmt.Errorf("rules[%d].when: %w", i, errTooCostly))
		}
	}
	return err
}

// parse accepts a rule that is too costly, since an earlier Airlift may have stored it. Such a rule grants nothing.
func parse(kinds resource.Kinds, content string) ([]rule, error) {
	var policy struct {
		Rules []writtenRule `json:"rules"`
	}
	if err := resource.DecodeStrictly([]byte(content), "", &policy); err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "the body", "it", 1))
	}
	if len(policy.Rules) > maxRules {
		return nil, fmt.Errorf("has %d rules; %d is the most", len(policy.Rules), maxRules)
	}
	var rules []rule
	var errs []error
	for i, written := range policy.Rules {
		r, faults := written.compile(kinds)
		for _, fault := range faults {
			errs = append(errs, fmt.Errorf("rules[%d].%s", i, fault))
		}
		rules = append(rules, r)
	}
	return rules, errors.Join(errs...)
}

func (w writtenRule) compile(kinds resource.Kinds) (r rule, faults []string) {
	if len(w.Action) == 0 || len(w.Resources) == 0 {
		faults = append(faults, "action and resources are both required")
	}
	for _, name := range w.Action {
		actions := actionsNamed(name)
		if len(actions) == 0 {
			faults = append(faults, fmt.Sprintf(
				"action: %q is none of read, readSecrets, readLogs, create, update, delete, use, write, audit and *", name))
		}
		r.actions = append(r.actions, actions...)
	}
	for _, name := range w.Resources {
		if name == everything {
			r.anyKind = true
			continue
		}
		kind, err := kinds.Find(name)
		if err != nil {
			faults = append(faults, "resources: "+err.Error())
			continue
		}
		r.kinds = append(r.kinds, kind.Name)
	}
	if w.When == "" {
		r.unlimited = r.anyKind && slices.Contains(w.Action, everything)
		return r, faults
	}
	var err error
	r.when, err = compileCondition(w.When)
	if errors.Is(err, errTooCostly) {
		return rule{tooCostly: true}, faults
	}
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		faults = append(faults, "when: "+reason+"; it may use id, kind, name, labels, folder, folderId and folderIds")
	}
	return r, faults
}

// covers keeps a "*" from reaching the kinds that grant access, or every limit could be lifted by its own holder.
func (r rule) covers(action Action, kind string, grantsAccess bool) bool {
	byWildcard := r.anyKind && (!grantsAccess || action == Read)
	return slices.Contains(r.actions, action) && (slices.Contains(r.kinds, kind) || r.unlimited || byWildcard)
}
