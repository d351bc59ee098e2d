package preview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// fields holds the JSON of each value of a resource, by path.
type fields map[string]string

// changes compares two versions of a resource, of which old is nil if there is none.
func changes(tx *store.Tx, rights access.Rights, old, next *resource.Resource) ([]api.FieldChange, error) {
	before, err := flatten(old)
	if err != nil {
		return nil, err
	}
	after, err := flatten(next)
	if err != nil {
		return nil, err
	}
	names, err := namesOfReferences(tx, rights, old, next)
	if err != nil {
		return nil, err
	}
	both := maps.Clone(before)
	maps.Copy(both, after)
	var found []api.FieldChange
	for _, path := range slices.Sorted(maps.Keys(both)) {
		from := before[path]
		to := after[path]
		if _, secret := next.Spec.Secrets()[path]; from != to && secret {
			found = append(found, api.FieldChange{Path: path, Secret: true})
		} else if from != to {
			found = append(found, api.FieldChange{
				Path: path,
				From: json.RawMessage(cmp.Or(names[from], from)),
				To:   json.RawMessage(cmp.Or(names[to], to)),
			})
		}
	}
	return found, nil
}

// namesOfReferences serves to show a reference by name: the id of a new resource is only the dry run's.
func namesOfReferences(tx *store.Tx, rights access.Rights, versions ...*resource.Resource) (map[string]string, error) {
	names := map[string]string{}
	for _, r := range slices.DeleteFunc(versions, func(r *resource.Resource) bool { return r == nil }) {
		for _, reference := range r.References() {
			target, err := tx.Get(*reference.Value)
			if err != nil {
				return nil, err
			}
			if rights.Allow(access.Read, target) {
				names[encode(*reference.Value)] = encode(target.Metadata.Name)
			}
		}
	}
	return names, nil
}

func flatten(r *resource.Resource) (fields, error) {
	flat := fields{}
	if r == nil {
		return flat, nil
	}
	metadata := r.Metadata
	metadata.ID = ""
	metadata.Generation = 0
	text, err := json.Marshal(map[string]any{"metadata": metadata, "spec": r.Spec})
	if err != nil {
		return nil, err
	}
	var parts map[string]any
	err = json.Unmarshal(text, &parts)
	for name, part := range parts {
		flat.add(name, part)
	}
	return flat, err
}

// add leaves out empty values, which mean the same as absent ones.
func (f fields) add(path string, value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			f.add(path+"."+key, inner)
		}
	case []any:
		for i, item := range v {
			f.add(fmt.Sprintf("%s[%s]", path, cmp.Or(takeIdentity(item), fmt.Sprint(i))), item)
		}
	default:
		if value != nil && value != "" && value != false && value != 0.0 {
			f[path] = encode(value)
		}
	}
}

// takeIdentity removes and returns what names an item of a list, since its place means nothing.
func takeIdentity(item any) string {
	object, _ := item.(map[string]any)
	for _, key := range []string{"id", "name"} {
		if identity, ok := object[key].(string); ok {
			delete(object, key)
			return resource.Key(identity)
		}
	}
	return ""
}

func encode(scalar any) string {
	text, _ := json.Marshal(scalar) // it came from JSON
	return string(text)
}
