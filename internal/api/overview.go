package api

import (
	"time"

	"airlift.example/airlift/internal/resource"
)

// The values of a search's parameter concern.
const (
	// ConcernAttention finds what has a fault or a warning, is paused or is drained.
	ConcernAttention = "attention"
	// ConcernWorking finds what is not Reconciled yet, and needs no attention.
	ConcernWorking = "working"
)

// Found answers GET search. The resources have no secrets, and Total counts those on all pages.
type Found struct {
	Resources []*resource.Resource `json:"resources"`
	Total     int                  `json:"total"`
}

// Changes answers GET changes, newest first.
type Changes struct {
	Changes []Change `json:"changes"`
}

// Change is one request.
type Change struct {
	Time       time.Time      `json:"time"`
	User       resource.Actor `json:"user"`
	Kind       string         `json:"kind"`
	Name       string         `json:"name"`
	ResourceID string         `json:"resourceId"`
	// Action is create, update, delete or an operation's verb.
	Action string         `json:"action"`
	State  resource.State `json:"state"`
}

// Rights answers GET rights.
type Rights struct {
	User resource.Actor `json:"user"`
	// Kinds holds, by kind, the actions that the caller may have on some resources.
	Kinds map[string][]string `json:"kinds"`
	// Resource holds the actions on the resource that resourceId names.
	Resource []string `json:"resource,omitempty"`
	// Audit says that the caller may read the audit log.
	Audit bool `json:"audit"`
}

// Daemon answers GET daemon.
type Daemon struct {
	// Problems are those of the daemon itself, which keep it from caring for any resource.
	Problems []string `json:"problems"`
	// Components holds the versions of each program in the bundle, and Addons the names of those that are addons.
	Components map[string][]string `json:"components"`
	Addons     []string            `json:"addons"`
}

// ConsoleLink answers POST console-link. It logs in once, as the caller.
type ConsoleLink struct {
	// URL ends in Path. A client that knows a better address for the daemon may put that before Path.
	URL       string    `json:"url"`
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expiresAt"`
}
