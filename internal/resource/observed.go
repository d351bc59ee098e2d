package resource

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// SecretStatus is a kind's own status that has a secret. A status can have only one.
type SecretStatus interface {
	// Secret returns the field that is stored encrypted, and its path.
	Secret() (path string, value *string)
}

// StatusOf returns the kind's own part of a resource's status. It is nil if there is none, or if it is no T.
func StatusOf[T any](r *Resource) *T {
	own, _ := r.Status.Observed.(*T)
	return own
}

// StatusOrZero is StatusOf for a reader to whom an absent status is an empty one.
func StatusOrZero[T any](r *Resource) T {
	if own := StatusOf[T](r); own != nil {
		return *own
	}
	var zero T
	return zero
}

// Secret returns the one field of the status that is stored encrypted. The value is nil if there is none.
func (s Status) Secret() (path string, value *string) {
	if own, ok := s.Observed.(SecretStatus); ok {
		return own.Secret()
	}
	return "", nil
}

// MarshalJSON implements json.Marshaler.
func (s Status) MarshalJSON() ([]byte, error) {
	type withoutMethods Status
	common, err := marshalUnescaped(withoutMethods(s))
	if err != nil {
		return nil, err
	}
	own, err := marshalUnescaped(s.Observed)
	if err != nil {
		return nil, err
	}
	if string(own) == "null" || string(own) == "{}" {
		return common, nil
	}
	return slices.Concat(common[:len(common)-1], []byte(","), own[1:]), nil
}

// marshalUnescaped leaves the escaping of HTML to the caller's encoder, which can add it but not undo it.
func marshalUnescaped(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// ReadStatus decodes the status of a resource of the kind, and ignores fields that it does not know.
func (k Kind) ReadStatus(text []byte) (Status, error) {
	var status Status
	if err := json.Unmarshal(text, &status); err != nil || k.NewStatus == nil {
		return status, err
	}
	own := k.NewStatus()
	if err := json.Unmarshal(text, own); err != nil {
		return status, err
	}
	value := reflect.ValueOf(own).Elem()
	if !value.IsZero() || hasFieldOf(text, value.Type()) {
		status.Observed = own
	}
	return status, nil
}

// hasFieldOf tells a status whose own fields are all empty from one that has none of them.
func hasFieldOf(text []byte, own reflect.Type) bool {
	var fields map[string]present
	if json.Unmarshal(text, &fields) != nil {
		return false
	}
	return slices.ContainsFunc(reflect.VisibleFields(own), func(field reflect.StructField) bool {
		return bool(fields[jsonName(field)])
	})
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
