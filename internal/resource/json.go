package resource

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
)

type envelope struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata"`
	Spec       json.RawMessage `json:"spec"`
	Status     json.RawMessage `json:"status"`
}

// Read decodes a resource in a reply, and ignores fields that a later daemon may have added.
func (kinds Kinds) Read(text []byte) (*Resource, error) {
	var e envelope
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, err
	}
	kind, err := kinds.Find(e.Kind)
	if err != nil {
		return nil, err
	}
	r := kind.New()
	if e.Metadata != nil {
		if err := json.Unmarshal(e.Metadata, &r.Metadata); err != nil {
			return nil, err
		}
	}
	if e.Status != nil {
		r.Status, err = kind.ReadStatus(e.Status)
		if err != nil {
			return nil, err
		}
	}
	switch group, isGroup := r.Spec.(*Group); {
	case e.Spec == nil:
		return r, nil
	case isGroup:
		return r, group.read(kinds, e.Spec)
	}
	return r, json.Unmarshal(e.Spec, r.Spec)
}

// Decode reads a submitted resource. It refuses unknown fields and ignores the
// status. If kindName is set, the text may leave its kind out.
func (kinds Kinds) Decode(text []byte, kindName string) (*Resource, error) {
	var e envelope
	if err := DecodeStrictly(unflatten(text), "", &e); err != nil {
		return nil, err
	}
	if e.APIVersion != "" && !strings.EqualFold(e.APIVersion, APIVersion) {
		return nil, fmt.Errorf("apiVersion: %q is not served; use %s", e.APIVersion, APIVersion)
	}
	if e.Kind == "" {
		e.Kind = kindName
	}
	kind, err := kinds.Find(e.Kind)
	if err != nil {
		return nil, fmt.Errorf("kind: %w", err)
	}
	if kindName != "" && kind.Name != kindName {
		return nil, fmt.Errorf("kind: this route takes a %s, not a %s", kindName, kind.Name)
	}
	r := kind.New()
	if e.Metadata != nil {
		err = DecodeStrictly(e.Metadata, "metadata", &r.Metadata)
	}
	if group, ok := r.Spec.(*Group); ok && e.Spec != nil {
		err = errors.Join(err, group.decode(kinds, e.Spec))
	} else if e.Spec != nil {
		err = errors.Join(err, DecodeStrictly(e.Spec, "spec", r.Spec))
	}
	if err != nil {
		return nil, err
	}
	// A request holds thousands of resources, so one that is too large must not be kept until admission.
	var problems Problems
	r.CheckSizes(&problems)
	if len(problems) > 0 {
		return nil, fmt.Errorf("%s: %s", r, strings.Join(problems, "; "))
	}
	return r, nil
}

// present notes that a field is there, whatever its value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// unflatten puts a flat body, which has its id at the top, into an envelope.
func unflatten(text []byte) []byte {
	// This look copies nothing, which matters for a large body.
	var has struct{ ID, Metadata, Spec present }
	if json.Unmarshal(text, &has) != nil || bool(!has.ID || has.Metadata || has.Spec) {
		return text
	}
	var flat map[string]json.RawMessage
	if json.Unmarshal(text, &flat) != nil || flat["id"] == nil {
		return text
	}
	parts := map[string]map[string]json.RawMessage{"metadata": {}, "spec": flat}
	for _, name := range []string{"id", "name", "description", "folderId", "labels", "deleteProtection"} {
		if value, ok := flat[name]; ok {
			parts["metadata"][name] = value
			delete(flat, name)
		}
	}
	text, _ = json.Marshal(parts) // all of it came from JSON
	return text
}

// DecodeStrictly reads one JSON value with no unknown field. Its errors begin with the path.
func DecodeStrictly(text []byte, path string, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path = strings.Trim(path+"."+mismatch.Field, ".")
		err = fmt.Errorf("expected %s, got %s", DescribeType(mismatch.Type), mismatch.Value)
	} else if isMalformed(err) {
		err = fmt.Errorf("the body is not valid JSON: %w", err)
	} else if err != nil {
		err = errors.New(strings.TrimPrefix(err.Error(), "json: "))
	} else if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
		err = errors.New("the body holds more than one JSON value")
	}
	if err != nil && path != "" {
		return fmt.Errorf("%s: %w", path, err)
	}
	return err
}

func isMalformed(err error) bool {
	_, syntax := errors.AsType[*json.SyntaxError](err)
	return syntax || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// DescribeType says in a user's words what a field takes.
func DescribeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Slice:
		return "a list"
	default:
		return "a mapping"
	}
}
