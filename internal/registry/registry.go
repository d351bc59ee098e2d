// Package registry defines the descriptor of a kind, which is all that generic code may know of one.
//
// A descriptor has two halves. The static one, with the kind's names and types, is all that a client needs. The other
// is made from a daemon's Runtime: admission rules, routes, a controller and so on. Package kinds lists the
// descriptors, and service.Describe makes one for a kind that runs on hosts.
package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
	"airlift.example/airlift/internal/view"
)

// Descriptor is one kind.
type Descriptor struct {
	resource.Kind
	// Aliases are short names for a command line. Group is a family of kinds, which GROUP-all names there.
	Aliases []string
	Group   string
	// View is what the kind adds to its table and its detail page. It may be left out.
	View view.View
	// DeleteWarning, if set, tells what deleting a resource destroys. A client then asks before it does so.
	DeleteWarning func(*resource.Resource) string
	// Behaviour is called once, as a daemon starts. A kind without it is only stored.
	Behaviour func(*Runtime) Behaviour
}

// MayHoldData tells whether Losses can find any for a resource of the kind.
func (d Descriptor) MayHoldData() bool {
	_, isGroup := d.NewSpec().(*resource.Group)
	return isGroup || d.DeleteWarning != nil
}

// Runtime is what a daemon gives to the kinds.
type Runtime struct {
	Store       *store.Store
	Admission   *admission.Service
	Hosting     *hosting.Service
	Connections *hosts.Connections
	Bundle      *bundle.Bundle
	Content     *agent.Content
	Addons      *addon.Catalogue
	Snapshots   snapshot.Store
	// Wake asks for a pass over a resource.
	Wake func(kind, id string)
	// Background runs work that outlasts a pass. Its context ends with the daemon, which waits for it.
	Background func(work func(context.Context))
	// Fitness is by kind of service. Build fills it, so it is complete only once that has returned.
	Fitness map[string]hosts.Fitness
	// Advice is filled in the same way.
	Advice map[string]hosts.Advice
}

// Behaviour is what one kind does in a daemon. Each part is optional.
type Behaviour struct {
	Rules admission.Rules
	API   server.API
	// Controller is nil for a kind that is done once it is stored.
	Controller reconcile.Controller
	Metrics    metrics.Reporter
	Warner     preview.Warner

	// The rest is for kinds that run on hosts. See service.Describe.
	DryRun  preview.DryRun
	Fitness hosts.Fitness
	Advice  hosts.Advice
}

// Descriptors lists kinds in the order of resource.Kinds.
type Descriptors []Descriptor

// Kinds returns the part of each that describes its data.
func (all Descriptors) Kinds() resource.Kinds {
	kinds := make(resource.Kinds, len(all))
	for i, descriptor := range all {
		kinds[i] = descriptor.Kind
	}
	return kinds
}

// Named is for a name that is known to be right. It returns the zero Descriptor for any other.
func (all Descriptors) Named(name string) Descriptor {
	for _, descriptor := range all {
		if descriptor.Name == name {
			return descriptor
		}
	}
	return Descriptor{}
}

// Find is resource.Kinds.Find for a command line, where aliases count too.
func (all Descriptors) Find(text string) (resource.Kind, error) {
	for _, descriptor := range all {
		if slices.Contains(descriptor.Aliases, strings.ToLower(text)) {
			return descriptor.Kind, nil
		}
	}
	return all.Kinds().Find(text)
}

// Losses returns a warning for each resource whose data would go with this one. The names in it are not escaped.
func (all Descriptors) Losses(r *resource.Resource) []string {
	deleted := []*resource.Resource{r}
	if group, ok := r.Spec.(*resource.Group); ok && group.Cascade {
		deleted = append(deleted, group.Children...)
	}
	var losses []string
	for _, r := range deleted {
		if warn := all.Named(r.Kind).DeleteWarning; warn != nil {
			losses = append(losses, warn(r))
		}
	}
	return losses
}

// Validate refuses a list with which a daemon would mix two kinds up.
func (all Descriptors) Validate() error {
	owners := map[string]int{}
	for i, d := range all {
		if d.Name == "" || d.Segment == "" || d.NewSpec == nil {
			return fmt.Errorf("the kind %q needs a Name, a Segment and a NewSpec", d.Name)
		}
		for _, name := range append([]string{d.Name, d.Segment, d.Array}, d.Aliases...) {
			key := strings.ToLower(strings.ReplaceAll(name, "-", ""))
			if owner, taken := owners[key]; taken && owner != i && key != "" {
				return fmt.Errorf("the kinds %s and %s both have the name %q", all[owner].Name, d.Name, name)
			}
			owners[key] = i
		}
	}
	return nil
}

// Behaviours holds the parts of all kinds' Behaviour, each by kind, as the generic packages take them.
type Behaviours struct {
	Rules       map[string]admission.Rules
	APIs        map[string]server.API
	Controllers map[string]reconcile.Controller
	DryRuns     map[string]preview.DryRun
	Warners     map[string]preview.Warner
	Metrics     map[string]metrics.Reporter
}

// Build asks each kind for its behaviour.
func (all Descriptors) Build(runtime *Runtime) Behaviours {
	if runtime.Fitness == nil {
		runtime.Fitness = map[string]hosts.Fitness{}
	}
	runtime.Advice = map[string]hosts.Advice{}
	built := Behaviours{
		Rules:       map[string]admission.Rules{},
		APIs:        map[string]server.API{},
		Controllers: map[string]reconcile.Controller{},
		DryRuns:     map[string]preview.DryRun{},
		Warners:     map[string]preview.Warner{},
		Metrics:     map[string]metrics.Reporter{},
	}
	for _, d := range all {
		if d.Behaviour == nil {
			continue
		}
		b := d.Behaviour(runtime)
		built.Rules[d.Name] = b.Rules
		built.APIs[d.Name] = b.API
		built.Controllers[d.Name] = b.Controller
		built.DryRuns[d.Name] = b.DryRun
		built.Metrics[d.Name] = b.Metrics
		built.Warners[d.Name] = b.Warner
		if b.Advice != nil {
			runtime.Advice[d.Name] = b.Advice
		}
		if b.Fitness != nil {
			runtime.Fitness[d.Name] = b.Fitness
		}
	}
	return built
}
