package server

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const readyTimeout = 3 * time.Second

// These two need no token, which a load balancer has not. So they tell nothing about resources.

func alive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := s.Store.WriteFault(); err != nil {
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	if !s.Working() || s.Store.Ping(ctx) != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	alive(w, r)
}

// freshen adds to the resources in a reply what the daemon knows and the store does not: what the last pass has read,
// and that the store cannot be written.
func (s *Server) freshen(reply any) {
	var resources []*resource.Resource
	switch reply := reply.(type) {
	case api.One:
		resources = append(resources, reply.Resource)
	case api.Page:
		resources = reply.Resources
	case api.Found:
		resources = reply.Resources
	default:
		return
	}
	if s.Freshen != nil {
		for _, r := range resources {
			s.Freshen(r)
		}
	}
	if fault := s.Store.WriteFault(); fault != nil {
		s.markStalled(resources, fault)
	}
}

func (s *Server) markStalled(resources []*resource.Resource, fault error) {
	stalled := condition.New(condition.StoreFailed, "the daemon can change and repair nothing: %w", fault)
	added := condition.Of(condition.Fault, stalled)
	for i := range added {
		added[i].Since = s.Store.WriteFaultSince()
	}
	for _, r := range resources {
		message := stalled.Error()
		if r.Status.Message != "" {
			message += "; last status: " + r.Status.Message
		}
		r.Status.Message = message
		r.Status.Conditions = slices.Concat(added, r.Status.Conditions)
		// Reconciled says that the service was recently seen to work, which nobody could now take back.
		if s.Store.Kinds().Named(r.Kind).Hosted {
			r.Status.State = resource.UnableToReconcile
		}
		s.markStalled(resource.ChildrenOf(r), fault)
	}
}

func (s *Server) metrics(c Call) (any, error) {
	err := c.Read(func(_ *store.Tx, rights access.Rights) error {
		if !rights.AllowEverywhere(access.Read) {
			return fail(http.StatusForbidden, api.CodeUnauthorized,
				`no policy gives you the action read on "*" without a condition`)
		}
		return nil
	})
	// A store that is away is what the metrics are for, so the socket's user gets them even then.
	if err != nil && !c.User.Privileged() {
		return nil, err
	}
	s.Metrics.ServeHTTP(c.Writer, c.Request)
	return Streamed{}, nil
}

func (s *Server) targets(c Call) (any, error) {
	groups := []api.TargetGroup{}
	err := c.Read(func(tx *store.Tx, rights access.Rights) error {
		services, err := tx.Services()
		if err != nil {
			return err
		}
		for _, r := range rights.Visible(services) {
			found, err := s.targetsOf(tx, rights, r, c.URL.Query().Get("vpc"))
			if err != nil {
				return err
			}
			groups = append(groups, found...)
		}
		return nil
	})
	return groups, err
}

// targetsOf returns none for a service outside of the wanted network, which is a name, an id or empty for any.
func (s *Server) targetsOf(
	tx *store.Tx, rights access.Rights, r *resource.Resource, wanted string,
) ([]api.TargetGroup, error) {
	list := s.APIs[r.Kind].Targets
	if list == nil {
		return nil, nil
	}
	subnetID, targets := list(r)
	network, err := s.NetworkOf(tx, subnetID)
	if err != nil {
		return nil, err
	}
	shared := map[string]string{"kind": r.Kind, "name": r.Metadata.Name, "id": r.Key(), "vpc_id": network.Key()}
	if rights.Allow(access.Read, network) {
		shared["vpc"] = network.Metadata.Name
	}
	if wanted != "" && wanted != shared["vpc"] && resource.Key(wanted) != network.Key() {
		return nil, nil
	}
	var groups []api.TargetGroup
	for _, target := range targets {
		labels := maps.Clone(shared)
		labels["job"] = target.Job
		labels["machine"] = target.Host
		if target.Path != "" {
			labels["__metrics_path__"] = target.Path
		}
		address := net.JoinHostPort(target.Address, strconv.Itoa(target.Port))
		groups = append(groups, api.TargetGroup{Targets: []string{address}, Labels: labels})
	}
	return groups, nil
}
