package resource

import (
	"time"

	"airlift.example/airlift/internal/condition"
)

// State is the progress of a resource, or of one request.
type State string

// The states, in their order.
const (
	Scheduled         State = "Scheduled"
	Reconciling       State = "Reconciling"
	Reconciled        State = "Reconciled"
	UnableToReconcile State = "UnableToReconcile"
)

// Status is the read-only part of a resource.
type Status struct {
	State State `json:"state"`
	// Message is the step under way, or what is wrong.
	Message string `json:"message,omitempty"`
	// Conditions are the faults of the last pass, and then the warnings.
	Conditions []condition.Condition `json:"conditions,omitempty"`
	// Step is the step under way, and PendingSteps all that are yet to be done, beginning with that one.
	Step         string   `json:"step,omitempty"`
	PendingSteps []string `json:"pendingSteps,omitempty"`
	// Paused says that nothing is done to the resource's hosts. No change of the spec touches it.
	Paused bool `json:"paused,omitempty"`
	// Drained says that a host is under maintenance: nothing is done to it, and it is not claimed. No change of the spec
	// touches it.
	Drained            bool      `json:"drained,omitempty"`
	ObservedGeneration int64     `json:"observedGeneration"`
	CreateTime         time.Time `json:"createTime"`
	CreatedByUser      Actor     `json:"createdByUser"`
	LastChangeRequest  Request   `json:"lastChangeRequest"`
	// Observed is the kind's own part, as Kind.NewStatus makes it. It is nil until there is something to tell.
	// In JSON its fields follow the others, in the same object.
	Observed any `json:"-"`
}

// Request is one create, update or delete. It outlives its resource.
type Request struct {
	ID            string    `json:"id"`
	State         State     `json:"state"`
	CreateTime    time.Time `json:"createTime"`
	ErrorMessage  string    `json:"errorMessage,omitempty"`
	CreatedByUser Actor     `json:"createdByUser"`
}

// Pending reports whether the request has no outcome yet. An outcome is final.
func (r Request) Pending() bool { return r.State == Scheduled || r.State == Reconciling }
