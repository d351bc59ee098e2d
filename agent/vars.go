package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// encodeVars gives the extra-vars file. Ansible would evaluate "{{ }}" in any
// string there, unless the string is marked unsafe.
func encodeVars(vars map[string]any) (string, error) {
	text, err := json.Marshal(vars)
	if err != nil {
		return "", fmt.Errorf("encode the run's variables: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var plain map[string]any
	if err := decoder.Decode(&plain); err != nil {
		return "", err
	}
	if plain == nil {
		return "{}", nil
	}
	text, err = json.Marshal(markUnsafe(plain))
	return string(text), err
}

func markUnsafe(value any) any {
	switch v := value.(type) {
	case string:
		return map[string]string{"__ansible_unsafe": v}
	case []any:
		for i := range v {
			v[i] = markUnsafe(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = markUnsafe(v[key])
		}
	}
	return value
}
