package resource

// Actor is who made a request: a User or, with no id, "local" at the unix socket or "airlift" itself.
type Actor struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// TokenID is for the audit log alone.
	TokenID string `json:"-"`
}

// LocalActor is whoever has opened the daemon's unix socket.
func LocalActor() Actor { return Actor{Name: "local"} }

// DaemonActor is the daemon, acting by itself.
func DaemonActor() Actor { return Actor{Name: "airlift"} }

// Privileged tells whether the actor is LocalActor or DaemonActor, which have all rights. The zero Actor has none.
// Stored requests know the two only by their names; a User of such a name differs by having an id.
func (a Actor) Privileged() bool { return a == LocalActor() || a == DaemonActor() }
