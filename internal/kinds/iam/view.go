package iam

import "airlift.example/airlift/internal/view"

func tokenView() view.View {
	return view.View{Columns: []view.Column{
		{Heading: "USER", Value: view.OfSpec(func(s *TokenSpec) string { return s.UserID }), Refers: UserKind},
		{Heading: "EXPIRES", Value: view.OfSpec(func(s *TokenSpec) string { return view.Optional(s.ExpiresAt) })},
	}}
}
