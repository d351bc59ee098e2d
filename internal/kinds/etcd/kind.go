package etcd

import (
	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service"
)

// Kind is the kind's name.
const Kind = "Etcd"

// Clusters describes the kind.
func Clusters() registry.Descriptor { return ClustersThrough(NetworkDialer{}) }

// ClustersThrough is Clusters with another way to reach etcd, such as a simulated one.
func ClustersThrough(dialer Dialer) registry.Descriptor {
	kind := resource.Kind{Name: Kind, Segment: "etcd", Array: "etcds", KeepsHistory: true}
	descriptor := service.Describe[Spec, Status](kind, func(env *service.Env) (service.Service, service.Extras) {
		c := NewController(env, dialer)
		return c, service.Extras{
			Verbs: map[string]admission.Verb{
				api.VerbReplace: {Summary: "Move an instance to another VM", Body: ReplaceRequest{}, Read: c.Replace},
				VerbSnapshot:    {Summary: "Save a snapshot, which gets the request's id", Read: c.Snapshot},
				api.VerbRestore: {Summary: "Rebuild it from a snapshot or a survivor", Body: RestoreRequest{}, Read: c.Restore},
				VerbRotateCA:    {Summary: "Roll to a new CA, or finish that", Body: RotateCARequest{}, Read: c.RotateCA},
				VerbRebuild:     {Summary: "Give a member a new copy of the data", Body: RebuildRequest{}, Read: c.Rebuild},
				VerbRestart:     {Summary: "Restart or reboot members, one at a time", Body: RestartRequest{}, Read: c.Restart},
				VerbVerify:      {Summary: "Run a restore drill of a snapshot", Body: VerifyRequest{}, Read: c.Verify},
			},
			Actions: map[string]server.Action{
				"client-cert": {
					Summary: "Issue a client certificate", Needs: access.ReadSecrets,
					Body: ClientCertRequest{}, Reply: ClientCert{}, Run: c.ClientCert,
				},
				VerbLatest: {
					Summary: "Find its newest good snapshot", Needs: access.Update, Reply: LatestSnapshot{}, Run: c.Latest,
				},
			},
			Routes:   snapshotRoutes(env.Snapshots),
			LogUnits: []string{unit()},
			Metrics:  reportMetrics,
			Scrape:   scrape,
		}
	})
	descriptor.View = clusterView()
	return descriptor
}
