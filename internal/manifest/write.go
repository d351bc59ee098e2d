package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// WriteYAML writes each value as a document, with the keys that it has in JSON, in their order.
func WriteYAML[T any](w io.Writer, values ...T) error {
	for i, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		tokens := json.NewDecoder(bytes.NewReader(text))
		tokens.UseNumber()
		node, err := toNode(tokens)
		if err != nil {
			return err
		}
		if i > 0 {
			fmt.Fprintln(w, "---")
		}
		encoder := yaml.NewEncoder(w)
		encoder.SetIndent(2)
		if err := encoder.Encode(node); err != nil {
			return err
		}
		if err := encoder.Close(); err != nil {
			return err
		}
	}
	return nil
}

// needsEscapes tells of a text that the encoder's other styles may not keep as it is.
func needsEscapes(text string) bool {
	unprintable := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	blankStart := strings.HasPrefix(text, " ") || strings.HasPrefix(text, "\n")
	return blankStart || text == "<<" || strings.ContainsFunc(text, unprintable)
}

func toNode(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := token.(type) {
	case string:
		node.SetString(value)
		if needsEscapes(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		node.Value = "null"
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if value == '{' {
			node.Kind = yaml.MappingNode
		}
		for tokens.More() {
			child, err := toNode(tokens)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = tokens.Token()
	default:
		node.Value = fmt.Sprint(value)
	}
	return node, err
}
