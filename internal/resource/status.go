package resource

import (
	"slices"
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
	Drained            bool  `json:"drained,omitempty"`
	ObservedGeneration int64 `json:"observedGeneration"`
	// ObservedAt is when a pass has last ended. It is absent for a kind that is done once it is stored.
	ObservedAt time.Time `json:"observedAt,omitzero"`
	// PendingObservation is set from a request for a fresh observation until a pass that began after it has ended.
	PendingObservation string    `json:"pendingObservation,omitempty"`
	CreateTime         time.Time `json:"createTime"`
	CreatedByUser      Actor     `json:"createdByUser"`
	LastChangeRequest  Request   `json:"lastChangeRequest"`
	// Observed is the kind's own part, as Kind.NewStatus makes it. It is nil until there is something to tell.
	// In JSON its fields follow the others, in the same object.
	Observed any `json:"-"`
}

// WithReadings is a kind's own part of the status, if it has figures that move at each pass, such as free space.
type WithReadings interface {
	// WithReadingsOf returns a copy that has the other's readings, where those are newer.
	WithReadingsOf(other WithReadings) WithReadings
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

// Concern says how much a resource asks of an operator. The values are stored.
type Concern int

// The concerns, from the least to the greatest.
const (
	Settled Concern = iota
	// Working is for work that is under way, and has met no fault.
	Working
	// Warned also covers what is paused or drained, since nothing repairs that.
	Warned
	Faulty
)

// Concern sums up the status.
func (s Status) Concern() Concern {
	isFault := func(c condition.Condition) bool { return c.Severity == condition.Fault }
	switch {
	case s.State == UnableToReconcile, slices.ContainsFunc(s.Conditions, isFault):
		return Faulty
	case len(s.Conditions) > 0, s.Paused, s.Drained:
		return Warned
	case s.State != Reconciled:
		return Working
	}
	return Settled
}
