package store

import (
	"net/netip"

	"airlift.example/airlift/internal/resource"
)

const (
	clusterKind = "Cluster"
	subnetKind  = "Subnet"
)

type clusterSpec struct {
	resource.PlainSpec
	RootPassword string `json:"rootPassword"`
}

func (c *clusterSpec) Secrets() map[string]*string {
	return map[string]*string{"spec.rootPassword": &c.RootPassword}
}

type subnetSpec struct {
	resource.PlainSpec
	VpcID    string `json:"vpcId"`
	IPv4CIDR string `json:"ipv4Cidr"`
}

func (s *subnetSpec) Range() netip.Prefix { return netip.MustParsePrefix(s.IPv4CIDR) }

func testKinds() resource.Kinds {
	return resource.Kinds{
		{
			Name:    resource.KindFolder,
			NewSpec: func() resource.Spec { return new(resource.PlainSpec) },
			BuiltIn: func() []*resource.Resource {
				return []*resource.Resource{
					{Metadata: resource.Metadata{ID: resource.DefaultFolderID}, Spec: &resource.PlainSpec{}},
					{Metadata: resource.Metadata{ID: "inner", FolderID: resource.DefaultFolderID}, Spec: &resource.PlainSpec{}},
				}
			},
		},
		{
			Name:    subnetKind,
			NewSpec: func() resource.Spec { return new(subnetSpec) },
			Addresses: func(r *resource.Resource) (string, netip.Prefix) {
				spec := r.Spec.(*subnetSpec)
				return spec.VpcID, spec.Range()
			},
		},
		{Name: clusterKind, NewSpec: func() resource.Spec { return new(clusterSpec) }, KeepsHistory: true},
	}
}
