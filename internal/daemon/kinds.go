package daemon

import (
	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/kinds/transaction"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// Register says what each kind does.
func Register(loop *reconcile.Loop, routes *server.Server, vms *hosting.Service, content *agent.Content, addons *addon.Catalogue) {
	clusters := &etcd.Controller{
		Store: vms.Store, Hosting: vms, Connections: vms.Connections, Bundle: vms.Bundle, Content: content, Addons: addons,
		Snapshots: routes.Snapshots,
	}
	env := &service.Env{
		Store: vms.Store, Hosting: vms, Connections: vms.Connections, Bundle: vms.Bundle, Content: content, Addons: addons,
		Wake: loop.Wake,
	}
	vpns := openvpn.NewController(env)
	addresses := hosting.FloatingIPs{Service: vms}
	machines := machine.Controller{
		Store: vms.Store, Connections: vms.Connections, Bundle: vms.Bundle,
		Services: map[string]hosts.Fitness{resource.KindEtcd: clusters.Fitness, resource.KindOpenVpn: vpns.Fitness},
	}
	vms.Reassess = machines.Reassess

	loop.Controllers = map[string]reconcile.Controller{
		resource.KindMachine:             machines,
		resource.KindEtcd:                clusters,
		resource.KindTransaction:         transaction.Controller{Store: vms.Store},
		resource.KindFloatingIP:          addresses,
		resource.KindOpenVpn:             vpns,
		resource.KindOpenVpnUser:         openvpn.Dependents{Env: env},
		resource.KindOpenVpnUserSettings: openvpn.Dependents{Env: env},
	}
	routes.Admission.Rules = map[string]admission.Rule{
		resource.KindEtcd:        clusters.Admit,
		resource.KindFloatingIP:  addresses.Admit,
		resource.KindOpenVpn:     vpns.Admit,
		resource.KindOpenVpnUser: openvpn.AdmitUser,
	}
	routes.Admission.Verbs = map[string]map[string]admission.Verb{
		resource.KindEtcd: {
			api.VerbReplace:  {Summary: "Move an instance to another VM", Body: api.Replace{}, Read: clusters.Replace},
			api.VerbSnapshot: {Summary: "Save a snapshot, which gets the request's id", Read: clusters.Snapshot},
			api.VerbRestore:  {Summary: "Rebuild it from a snapshot or a survivor", Body: api.Restore{}, Read: clusters.Restore},
			api.VerbRotateCA: {Summary: "Roll to a new CA, or finish that", Body: api.RotateCA{}, Read: clusters.RotateCA},
		},
		resource.KindOpenVpn: {api.VerbReplace: {Summary: "Move the server to another VM", Read: vpns.Replace}},
		resource.KindMachine: {api.VerbAccept: {Summary: "Go on with a host that is ahead of the store", Read: machines.Accept}},
	}
	routes.Actions = map[string]map[string]server.Action{
		resource.KindEtcd: {"client-cert": {
			Summary: "Issue a client certificate", Needs: access.ReadSecrets, Body: api.ClientCertRequest{}, Reply: api.ClientCert{}, Run: clusters.ClientCert,
		}},
		resource.KindOpenVpnUser: {"link": {
			Summary: "Make a link to its profile", Needs: access.ReadSecrets, Body: api.LinkRequest{}, Reply: api.Link{}, Run: vpns.Link,
		}},
		resource.KindMachine: {"check": {Summary: "Run the preflight on it", Needs: access.Read, Reply: api.Check{}, Run: machines.Check}},
	}
	routes.Preview = &preview.Service{Admission: routes.Admission, Rehearsals: map[string]preview.Rehearsal{
		resource.KindEtcd:    clusters.Rehearse,
		resource.KindOpenVpn: vpns.DryRun,
	}}
}
