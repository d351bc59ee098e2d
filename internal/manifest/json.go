package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var separator = regexp.MustCompile(`(?m)^---[ \t\r]*$`)

// asJSON returns the text without its lines of ---, if it is then nothing but JSON values. YAML's parser does not
// serve for those: it refuses some escapes and characters, and changes others.
func asJSON(text []byte) ([]byte, bool) {
	text = separator.ReplaceAll(text, nil)
	start := bytes.TrimSpace(text)
	if len(start) == 0 || start[0] != '{' && start[0] != '[' || !utf8.Valid(text) {
		return nil, false
	}
	for values := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := values.Decode(new(json.RawMessage)); err != nil {
			return text, errors.Is(err, io.EOF)
		}
	}
}

// jsonReader turns valid JSON into the nodes that YAML's parser would give.
type jsonReader struct {
	text   []byte
	tokens *json.Decoder
	// offset is the end of the last token, and line its line.
	offset int64
	line   int
	count  int
}

func parseJSON(text []byte) ([]*yaml.Node, error) {
	r := &jsonReader{text: text, tokens: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.tokens.UseNumber()
	return r.values()
}

// values reads up to the end of the list, the mapping or the text.
func (r *jsonReader) values() ([]*yaml.Node, error) {
	var nodes []*yaml.Node
	for r.tokens.More() {
		node, err := r.value()
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (r *jsonReader) value() (*yaml.Node, error) {
	r.count++
	if r.count > maxNodes {
		return nil, fmt.Errorf("the file has more than %d values", maxNodes)
	}
	token, err := r.tokens.Token()
	if err != nil {
		return nil, err
	}
	source := r.text[r.offset:r.tokens.InputOffset()]
	r.offset = r.tokens.InputOffset()
	r.line += bytes.Count(source, []byte("\n"))

	// Numbers, true and false are text too, since the field's type decides how a scalar is read.
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: r.line, Value: fmt.Sprint(token)}
	switch token {
	case nil:
		node.Tag = "!!null"
		return node, nil
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
		node.Tag = "!!map"
	case json.Delim('['):
		node.Kind = yaml.SequenceNode
		node.Tag = "!!seq"
	default:
		if lostCharacter(string(source), node.Value) {
			return nil, fmt.Errorf(`line %d: a \u escape is half of a surrogate pair; write both halves`, r.line)
		}
		return node, nil
	}
	node.Content, err = r.values()
	if err != nil {
		return nil, err
	}
	_, err = r.tokens.Token()
	return node, err
}

// lostCharacter tells whether decoding has put U+FFFD in place of something else, which it does without an error.
func lostCharacter(source, decoded string) bool {
	replaced := strings.Count(decoded, "\uFFFD")
	return replaced > 0 && replaced > strings.Count(source, "\uFFFD")+strings.Count(strings.ToLower(source), `\ufffd`)
}
