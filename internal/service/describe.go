package service

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
)

// Service is what a kind that runs on hosts must have. A struct that embeds a Controller, with its Definition, has all
// of it but Admit and Fitness.
type Service interface {
	reconcile.Controller
	DryRun(*store.Tx, *resource.Resource) (preview.Forecaster, error)
	// Admit is as admission.Rules.Admit.
	Admit(*admission.Change) error
	// Fitness is a hosts.Fitness. The pool gives the service only hosts that pass it.
	Fitness(ctx context.Context, host hosts.Host, address string) error
}

// Extras are what a service may add to that. Each is optional.
type Extras struct {
	Verbs   map[string]admission.Verb
	Actions map[string]server.Action
	Routes  []server.Route
	Warner  preview.Warner
	Advice  hosts.Advice
	// LogUnits are the systemd units whose journals are the service's logs. None may log a secret.
	LogUnits []string
	// Metrics sets the service's own gauges. It is called only for a resource that has its own status.
	Metrics metrics.Reporter
	// Scrape returns the job and the port of the metrics that the service itself serves on each of its hosts.
	// It is called only for a resource that has its own status.
	Scrape func(*resource.Resource) (job string, port int)
}

// Describe returns the descriptor of a service whose spec is an S and whose own status is a T. The kind needs only its
// names. The service then can be planned, paused and refreshed, has a view, scrape targets and metrics, and is not
// deleted without a question. One that keeps no data may set the descriptor's DeleteWarning to nil.
func Describe[S, T any, PS specPointer[S], PT statusPointer[T]](
	kind resource.Kind, build func(*Env) (Service, Extras),
) registry.Descriptor {
	kind.Hosted = true
	kind.NewSpec = func() resource.Spec { return PS(new(S)) }
	kind.NewStatus = func() any { return PT(new(T)) }
	return registry.Descriptor{
		Kind:          kind,
		View:          DefaultView(),
		DeleteWarning: deleteWarning,
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			env := NewEnv(runtime)
			s, extras := build(env)
			return registry.Behaviour{
				Rules:      admission.Rules{Admit: s.Admit, Verbs: withRefresh(extras.Verbs)},
				API:        server.API{Actions: extras.actions(env), Routes: extras.Routes, Targets: extras.targets(env.Addons)},
				Controller: s,
				DryRun:     s.DryRun,
				Fitness:    s.Fitness,
				Advice:     extras.Advice,
				Warner:     extras.Warner,
				Metrics:    extras.report,
			}
		},
	}
}

type specPointer[S any] interface {
	*S
	Spec
}

type statusPointer[T any] interface {
	*T
	Observed
}

// NewEnv is for a kind that goes with a service, such as its users.
func NewEnv(runtime *registry.Runtime) *Env {
	return &Env{
		Store:       runtime.Store,
		Hosting:     runtime.Hosting,
		Connections: runtime.Connections,
		Bundle:      runtime.Bundle,
		Content:     runtime.Content,
		Addons:      runtime.Addons,
		Snapshots:   runtime.Snapshots,
		Wake:        runtime.Wake,
		Background:  runtime.Background,
	}
}

func deleteWarning(r *resource.Resource) string {
	return "this destroys all data of " + WithHosts(r)
}

// WithHosts names a service and the hosts that it is on. The names are users' text, and are not escaped.
func WithHosts(r *resource.Resource) string {
	var names []string
	for _, host := range HostsOf(r) {
		names = append(names, fmt.Sprintf("%s (%s)", host.Name, host.PrivateIPv4))
	}
	if len(names) == 0 {
		return r.String()
	}
	return r.String() + " on " + strings.Join(names, ", ")
}

func (e Extras) actions(env *Env) map[string]server.Action {
	actions := map[string]server.Action{}
	if len(e.LogUnits) > 0 {
		actions[api.VerbLogs] = logsAction(env, e.LogUnits)
	}
	maps.Copy(actions, e.Actions)
	return actions
}

// targets goes by the spec and not by what answers: an endpoint that is down must stay listed, or no alert would fire.
func (e Extras) targets(addons *addon.Catalogue) func(*resource.Resource) (string, []server.Target) {
	return func(r *resource.Resource) (string, []server.Target) {
		spec := r.Spec.(Spec)
		var targets []server.Target
		for _, host := range HostsOf(r) {
			add := func(job string, port int, path string) {
				target := server.Target{Job: job, Host: host.Name, Address: host.PrivateIPv4, Port: port, Path: path}
				targets = append(targets, target)
			}
			if e.Scrape != nil {
				job, port := e.Scrape(r)
				add(job, port, "")
			}
			for _, wanted := range spec.WantedAddons() {
				if scrape := addons.Declaration(wanted).Scrape; scrape != nil {
					add(scrape.Job, scrape.Port, scrape.Path)
				}
			}
		}
		return spec.SubnetID(), targets
	}
}

func (e Extras) report(r *resource.Resource, set metrics.Set) {
	reconciled := metrics.Gauge{Name: "service_reconciled", Help: "1 if the service is as its spec says."}
	set(reconciled, metrics.Bool(r.Status.State == resource.Reconciled))
	common := CommonOf(r)
	if common == nil {
		return
	}
	if common.CACert != "" {
		_, until := pki.Validity(common.CACert)
		ReportExpiry(set, "ca", until)
	}
	if e.Metrics != nil {
		e.Metrics(r, set)
	}
}

// ReportExpiry sets the gauge that tells when one of a service's certificates expires.
func ReportExpiry(set metrics.Set, certificate string, at time.Time) {
	set(metrics.Gauge{
		Name:   "certificate_expiry_timestamp_seconds",
		Help:   "When the CA, or the first of the members' certificates, expires.",
		Labels: []string{"certificate"},
	}, float64(at.Unix()), certificate)
}
