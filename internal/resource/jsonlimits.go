package resource

import "fmt"

const (
	// MaxValues bounds the values of a request, and of a file with its aliases expanded.
	MaxValues = 2_000_000
	// maxMappings allows fifty for each resource, which is more than any has, with its status.
	maxMappings = 50 * MaxSubmission
	maxDepth    = 10_000
	// maxToken leaves room for the longest text with every character escaped.
	maxToken = 8 * MaxText
)

// JSONLimits is a writer that fails as soon as the JSON written to it is larger in some way than a valid request can
// be. It keeps none of the text, and leaves the syntax to the decoder.
type JSONLimits struct {
	// commas has a count for each list and mapping that is open.
	commas           []int
	values, mappings int
	// token is the length so far of a text, a number or a word.
	token           int
	inText, escaped bool
}

// Write implements io.Writer.
func (l *JSONLimits) Write(part []byte) (int, error) {
	for i, b := range part {
		if err := l.step(b); err != nil {
			return i, err
		}
	}
	return len(part), nil
}

// Mappings returns how many have begun.
func (l *JSONLimits) Mappings() int { return l.mappings }

func (l *JSONLimits) step(b byte) error {
	l.token++
	switch {
	case l.token > maxToken:
		return fmt.Errorf("a value is too long; a text has %d KiB at most", MaxText>>10)
	case l.escaped:
		l.escaped = false
	case l.inText:
		l.escaped = b == '\\'
		l.inText = b != '"'
	case b == '"':
		l.inText = true
	case b == ' ', b == '\t', b == '\r', b == '\n':
		l.token = 0
	case b == '[', b == '{', b == ',', b == ']', b == '}':
		l.token = 0
		return l.punctuation(b)
	}
	return nil
}

func (l *JSONLimits) punctuation(b byte) error {
	last := len(l.commas) - 1
	switch {
	case b == '[' || b == '{':
		l.commas = append(l.commas, 0)
		l.values++
	case last < 0:
	case b == ',':
		l.commas[last]++
		l.values++
		if l.commas[last] >= MaxSubmission {
			return fmt.Errorf("a list or mapping has too many entries; a request holds %d resources at most, "+
				"and a list in a spec %d entries", MaxSubmission, MaxListLength)
		}
	default:
		l.commas = l.commas[:last]
	}
	if b == '{' {
		l.mappings++
	}
	switch {
	case len(l.commas) > maxDepth:
		return fmt.Errorf("the values nest more than %d deep", maxDepth)
	case l.values > MaxValues:
		return fmt.Errorf("there are more than %d values; send the resources in several requests", MaxValues)
	case l.mappings > maxMappings:
		return fmt.Errorf("there are more than %d mappings; send the resources in several requests", maxMappings)
	}
	return nil
}
