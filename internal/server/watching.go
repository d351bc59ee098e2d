package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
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

// showWriteFault corrects the status of the resources in a reply. A store that cannot be written cannot record that.
func (s *Server) showWriteFault(reply any) {
	var resources []*resource.Resource
	switch reply := reply.(type) {
	case api.One:
		resources = append(resources, reply.Resource)
	case api.Page:
		resources = reply.Resources
	default:
		return
	}
	if fault := s.Store.WriteFault(); fault != nil {
		markStalled(resources, fault)
	}
}

func markStalled(resources []*resource.Resource, fault error) {
	for _, r := range resources {
		message := "the daemon can change and repair nothing: " + fault.Error()
		if r.Status.Message != "" {
			message += "; last status: " + r.Status.Message
		}
		r.Status.Message = message
		// Reconciled says that the service was recently seen to work, which nobody could now take back.
		if resource.Kinds()[resource.Rank(r.Kind)].Hosted {
			r.Status.State = resource.UnableToReconcile
		}
		if transaction, ok := r.Spec.(*resource.Transaction); ok {
			markStalled(transaction.Children, fault)
		}
	}
}

func (s *Server) metrics(c call) (any, error) {
	err := s.Store.Read(c.Context(), c.withRights(func(_ *store.Tx, rights access.Rights) error {
		if !rights.AllowEverywhere(access.Read) {
			return fail(http.StatusForbidden, api.CodeUnauthorized, `no policy gives you the action read on "*" without a condition`)
		}
		return nil
	}))
	// A store that is away is what the metrics are for, so the socket's user gets them even then.
	if err != nil && !c.user.Privileged() {
		return nil, err
	}
	s.Metrics.ServeHTTP(c.writer, c.Request)
	return streamed{}, nil
}

func (s *Server) targets(c call) (any, error) {
	groups, query := []api.TargetGroup{}, c.URL.Query()
	err := s.Store.Read(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) error {
		services, err := tx.Services()
		for _, r := range rights.Visible(services) {
			subnetID, found := targetsOf(r)
			vpc, err := tx.VpcOf(subnetID)
			if err != nil {
				return err
			}
			for _, group := range found {
				labels := group.Labels
				labels["kind"], labels["name"], labels["id"], labels["vpc_id"] = r.Kind, r.Metadata.Name, r.Key(), vpc.Key()
				if rights.Allow(access.Read, vpc) {
					labels["vpc"] = vpc.Metadata.Name
				}
				if wanted := query.Get("vpc"); wanted == "" || wanted == labels["vpc"] || resource.Key(wanted) == vpc.Key() {
					groups = append(groups, group)
				}
			}
		}
		return err
	}))
	return groups, err
}

// targetsOf goes by the spec and not by what answers: an endpoint that is down must stay listed, or no alert would fire.
func targetsOf(r *resource.Resource) (subnetID string, groups []api.TargetGroup) {
	add := func(job, machine, address string, port int) {
		groups = append(groups, api.TargetGroup{
			Targets: []string{net.JoinHostPort(address, strconv.Itoa(port))}, Labels: map[string]string{"job": job, "machine": machine},
		})
	}
	addExporter := func(addons []resource.Addon, machine, address string) {
		for _, addon := range addons {
			if addon.Name == resource.NodeExporter {
				add(addon.Name, machine, address, resource.NodeExporterPort)
			}
		}
	}
	switch spec := r.Spec.(type) {
	case *resource.Etcd:
		if subnetID = spec.Instances[0].VpcSubnetID; r.Status.EtcdStatus != nil {
			for _, instance := range r.Status.Instances {
				add("etcd", instance.Machine, instance.PrivateIPv4, r.Status.MetricsPort)
				addExporter(spec.Addons, instance.Machine, instance.PrivateIPv4)
			}
		}
	case *resource.OpenVpn:
		if subnetID = spec.VpcSubnetID; r.Status.VpnStatus != nil {
			addExporter(spec.Addons, r.Status.Machine, r.Status.PrivateIPv4)
		}
	}
	return subnetID, groups
}
