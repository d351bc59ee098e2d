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
	Paused             bool      `json:"paused,omitempty"`
	ObservedGeneration int64     `json:"observedGeneration"`
	CreateTime         time.Time `json:"createTime"`
	CreatedByUser      Actor     `json:"createdByUser"`
	LastChangeRequest  Request   `json:"lastChangeRequest"`
	Observed
}

// Observed holds what a kind adds to the status. Only that kind's parts are set, and no two parts may share a field's name.
type Observed struct {
	*ServiceStatus
	*EtcdStatus
	*AddressStatus
	*VpnStatus
	*VpnUserStatus
	*AccessStatus
	*MachineStatus
	*KeyStatus
	*TokenStatus
}

// Secret returns the one field of the status that is stored encrypted, or nil.
func (o Observed) Secret() *string {
	if o.VpnUserStatus == nil {
		return nil
	}
	return &o.Config
}

// Actor is who made a request: a User or, with no id, "local" at the unix socket or "airlift" itself.
type Actor struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// TokenID is for the audit log alone.
	TokenID string `json:"-"`
}

// The outcomes in the audit log.
const (
	// AuditAccepted is for a change or an operation that was stored, or a secret that was given out.
	AuditAccepted = "accepted"
	AuditRefused  = "refused"
	// AuditFailed is for a fault that is not the request's.
	AuditFailed = "failed"
)

// AuditEntry is one request for a change or for a secret.
type AuditEntry struct {
	Sequence   int64     `json:"sequence"`
	Time       time.Time `json:"time"`
	User       Actor     `json:"user"`
	TokenID    string    `json:"tokenId,omitempty"`
	Action     string    `json:"action"`
	Kind       string    `json:"kind"`
	ResourceID string    `json:"resourceId"`
	Name       string    `json:"name"`
	Generation int64     `json:"generation"`
	// Detail is an operation's arguments, the secrets that were read, or why the request did not succeed.
	Detail string `json:"detail,omitempty"`
	// Outcome is empty in an entry from before outcomes were recorded.
	Outcome string `json:"outcome,omitempty"`
	// Omitted counts the requests of a flood that have no entry of their own, and for which this one stands.
	Omitted int64 `json:"omitted,omitempty"`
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

// Event is one line of a resource's history.
type Event struct {
	Sequence   int64     `json:"sequence"`
	ResourceID string    `json:"resourceId"`
	Time       time.Time `json:"time"`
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
