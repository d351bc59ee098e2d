package resource

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// CascadeField is the one field of a Transaction that is no array.
const CascadeField = "deleteResourcesOnTransactionDelete"

// Transaction is a set of resources that is accepted as a whole. On the wire it has one array for each kind.
type Transaction struct {
	plain
	Cascade bool
	// Children is set only in a request and in a reply. The store keeps each as a resource of its own.
	Children []*Resource
}

// TransactionArrays returns the kinds that a Transaction can hold, by the names of their arrays.
func TransactionArrays() map[string]Kind {
	arrays := map[string]Kind{}
	for _, kind := range Kinds() {
		if kind.Array != "" {
			arrays[kind.Array] = kind
		}
	}
	return arrays
}

// MarshalJSON implements json.Marshaler.
func (t *Transaction) MarshalJSON() ([]byte, error) {
	fields := map[string]any{CascadeField: t.Cascade}
	for _, child := range t.Children {
		array := Kinds()[Rank(child.Kind)].Array
		siblings, _ := fields[array].([]*Resource)
		fields[array] = append(siblings, child)
	}
	return json.Marshal(fields)
}

// UnmarshalJSON reads a reply, and passes over arrays that a later daemon may have added.
func (t *Transaction) UnmarshalJSON(text []byte) error {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(text, &fields)
	t.Cascade = string(fields[CascadeField]) == "true"
	for _, kind := range Kinds() {
		var children []*Resource
		if array := fields[kind.Array]; array != nil {
			err = errors.Join(err, json.Unmarshal(array, &children))
		}
		t.Children = append(t.Children, children...)
	}
	return err
}

// decode reads a submitted spec. Other clients know more kinds, and may send their arrays empty.
func (t *Transaction) decode(text []byte) error {
	var fields map[string]json.RawMessage
	if err := DecodeStrictly(text, "spec", &fields); err != nil {
		return err
	}
	var faults Errors
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if faults.Full() {
			break
		}
		path := "spec." + name
		if strings.EqualFold(name, CascadeField) {
			faults.Add(DecodeStrictly(fields[name], path, &t.Cascade))
			continue
		}
		var items []json.RawMessage
		faults.Add(DecodeStrictly(fields[name], path, &items))
		delete(fields, name) // so that the text can be freed
		at := slices.IndexFunc(Kinds(), func(kind Kind) bool { return kind.Array != "" && strings.EqualFold(kind.Array, name) })
		switch {
		case len(t.Children)+len(items) > MaxSubmission:
			return fmt.Errorf("%s: a transaction holds %d resources at most", path, MaxSubmission)
		case at < 0 && len(items) > 0:
			faults.Add(fmt.Errorf("%s: %w", path, unknownArray(name)))
			continue
		}
		for i, item := range items {
			if faults.Full() {
				break
			}
			child, err := Decode(item, Kinds()[at].Name)
			if err != nil {
				faults.Add(fmt.Errorf("%s[%d]: %w", path, i, err))
			}
			t.Children = append(t.Children, child)
		}
	}
	return faults.Err()
}

func unknownArray(name string) error {
	if err := NotOffered(name); err != nil {
		return err
	}
	arrays := slices.Sorted(maps.Keys(TransactionArrays()))
	return fmt.Errorf("there is no such kind; the arrays are %s", strings.Join(arrays, ", "))
}
