package condition

import (
	"slices"
	"strings"
)

const remedySeparator = "; "

// Of returns one condition for each fault or warning in the errors, without its Since.
//
// A joined error gives one for each of its parts. The innermost reason and host count. Text that a wrapper puts
// around an error becomes part of the message of each condition inside it.
func Of(severity Severity, errs ...error) []Condition {
	var all []Condition
	for _, err := range errs {
		if err == nil {
			continue
		}
		outermost := surroundings{Condition: Condition{Severity: severity, Reason: Failed}}
		for _, found := range outermost.collect(err) {
			if !slices.Contains(all, found) {
				all = append(all, found)
			}
		}
	}
	return all
}

// surroundings is what the wrappers of an error have said so far.
type surroundings struct {
	Condition
	before, after string
}

//nolint:errorlint // This walks the tree itself, so it must look at one error at a time.
func (s surroundings) collect(err error) []Condition {
	if onHost, ok := err.(*hostError); ok {
		s.Host = onHost.name
		return s.collect(onHost.cause)
	}
	if typed, ok := err.(*Error); ok && typed.reason != Failed {
		s.Reason = typed.reason
	}
	text := err.Error()
	if advised, ok := err.(interface{ Remedy() string }); ok && advised.Remedy() != "" {
		text = strings.TrimSuffix(text, remedySeparator+advised.Remedy())
		s.Remedy = strings.TrimSuffix(advised.Remedy()+remedySeparator+s.Remedy, remedySeparator)
	}

	switch wrapper := err.(type) {
	case interface{ Unwrap() error }:
		if inner := wrapper.Unwrap(); inner != nil && strings.Contains(text, inner.Error()) {
			before, after, _ := strings.Cut(text, inner.Error())
			s.before += before
			s.after = after + s.after
			return s.collect(inner)
		}
	case interface{ Unwrap() []error }:
		if parts := wrapper.Unwrap(); isList(text, parts) {
			var all []Condition
			for _, part := range parts {
				all = append(all, s.collect(part)...)
			}
			return all
		}
	}
	s.Message = strings.ReplaceAll(s.before+text+s.after, "\n", "; ")
	return []Condition{s.Condition}
}

// isList tells a list of faults, as errors.Join and the agent's preflight make, from one sentence with two causes.
func isList(text string, parts []error) bool {
	texts := Texts(parts)
	return text == strings.Join(texts, "\n") || text == strings.Join(texts, "; and ")
}
