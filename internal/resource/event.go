package resource

import "time"

// Event is one line of a resource's history.
type Event struct {
	Sequence   int64     `json:"sequence"`
	ResourceID string    `json:"resourceId"`
	Time       time.Time `json:"time"`
	// Kind and Name are the resource's. They are set only in a reply.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Host is a Machine's name, or empty for the resource as a whole.
	Host string `json:"host,omitempty"`
	Type string `json:"type"`
	// Step is the stable name of the step that the event begins or belongs to, if any.
	Step    string `json:"step,omitempty"`
	Message string `json:"message"`
	// Output is what a failed task printed.
	Output string `json:"output,omitempty"`
}

// The types of event, beside those of package agent.
const (
	EventStep   = "Step"
	EventDrift  = "Drift"
	EventDone   = "Done"
	EventFailed = "Failed"
)
