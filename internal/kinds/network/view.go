package network

import "airlift.example/airlift/internal/view"

func vpcView() view.View {
	return view.View{Columns: []view.Column{
		{Heading: "RANGE", Value: view.OfSpec(func(s *VpcSpec) string { return s.IPv4CIDR })},
	}}
}

func subnetView() view.View {
	return view.View{Columns: []view.Column{
		{Heading: "RANGE", Value: view.OfSpec(func(s *SubnetSpec) string { return s.IPv4CIDR })},
		{Heading: "VPC", Value: view.OfSpec(func(s *SubnetSpec) string { return s.VpcID }), Wide: true, Refers: VpcKind},
	}}
}

func floatingIPView() view.View {
	return view.View{Columns: []view.Column{
		{Heading: "ADDRESS", Value: view.OfStatus(func(s FloatingIPStatus) string { return s.PublicIPv4 })},
	}}
}
