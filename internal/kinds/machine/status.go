package machine

import "airlift.example/airlift/internal/resource"

// Status is what a Machine adds to the status.
type Status struct {
	// ClaimedBy is a resource's id, and ClaimedFor says the same in words.
	ClaimedBy          string  `json:"claimedBy,omitempty"`
	ClaimedFor         string  `json:"claimedFor,omitempty"`
	OS                 string  `json:"os,omitempty"`
	Architecture       string  `json:"architecture,omitempty"`
	HostKey            string  `json:"hostKey,omitempty"`
	ClockOffsetSeconds float64 `json:"clockOffsetSeconds"`
	// Fitness has an entry for each kind of service. It is empty unless the Machine is free and has been checked.
	Fitness []Fitness `json:"fitness,omitempty"`
	// HostWarnings need attention, though they keep no service from the host.
	HostWarnings []string `json:"hostWarnings,omitempty"`
}

// Fitness has no Problem if a new service of the kind can be installed on a Machine, with its default settings.
type Fitness struct {
	Kind    string `json:"kind"`
	Problem string `json:"problem,omitempty"`
	// PortsOnly says that only the default ports are in the way, so a service with other ports may still fit.
	PortsOnly bool `json:"portsOnly,omitempty"`
	// MarkedBy is set if the problem is the owner mark of a resource of this installation, and is that resource's id.
	// The store has then forgotten a claim, as an old copy of it has, and that resource may take the host back.
	MarkedBy string `json:"markedBy,omitempty"`
}

// StatusOf is for a Machine that was read from the store, which always has a status of its own.
func StatusOf(r *resource.Resource) *Status { return resource.StatusOf[Status](r) }

func setClaim(r *resource.Resource, holderID, purpose string) {
	if StatusOf(r) == nil {
		r.Status.Observed = &Status{}
	}
	StatusOf(r).ClaimedBy = holderID
	StatusOf(r).ClaimedFor = purpose
}
