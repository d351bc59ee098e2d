package resource

import "reflect"

const (
	// MaxListLength bounds each list in a spec.
	MaxListLength = 1000
	// MaxSubmission bounds the resources of one request, those in its transactions included.
	MaxSubmission = 5000
	// MaxText bounds each text in a spec, where its field has no tighter rule.
	MaxText = 64 << 10
)

// CheckSizes comes before all other rules, whose work grows with what it bounds.
func (r *Resource) CheckSizes(p *Problems) {
	if len(r.Metadata.Labels) > MaxLabels {
		p.CheckLabels("metadata.labels", r.Metadata.Labels)
	}
	spec := reflect.ValueOf(r.Spec).Elem()
	for _, field := range reflect.VisibleFields(spec.Type()) {
		name := jsonName(field)
		switch value := spec.FieldByIndex(field.Index); {
		case name == "":
		case value.Kind() == reflect.Slice && value.Len() > MaxListLength:
			p.Add("spec."+name, "has %d entries; %d is the most", value.Len(), MaxListLength)
		case value.Kind() == reflect.Map && value.Len() > MaxLabels:
			p.Add("spec."+name, "has %d labels; %d is the most", value.Len(), MaxLabels)
		case value.Kind() == reflect.String && value.Len() > MaxText:
			p.Add("spec."+name, "has %d bytes; %d is the most", value.Len(), MaxText)
		}
	}
}
