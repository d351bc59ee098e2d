package machine

import (
	"context"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
)

// VerbFacts is the verb of the action that Facts answers.
const VerbFacts = "facts"

// Facts is what a host tells of its system, load, memory, disks, units and addresses, for a person to read.
type Facts struct {
	Text string `json:"text"`
	// Problem is why the host could not be asked.
	Problem string `json:"problem,omitempty"`
}

// Facts returns a Facts, and changes nothing on the host.
func (c Controller) Facts(ctx context.Context, r *resource.Resource, _ []byte) (any, error) {
	var facts Facts
	host, err := c.Connections.Get(ctx, r.Key())
	if err == nil {
		facts.Text, err = host.Query(ctx, hosts.FactsScript())
	}
	facts.Problem = oneLine(err)
	return facts, nil
}
