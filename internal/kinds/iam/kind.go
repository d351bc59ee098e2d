// Package iam has the kinds that say who may do what: Folder, AccessPolicy, User and UserToken.
package iam

import (
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
)

// The names of the kinds, beside resource.KindFolder.
const (
	PolicyKind = "AccessPolicy"
	UserKind   = "User"
	TokenKind  = "UserToken"
)

// Folders describes the kind Folder.
func Folders() registry.Descriptor {
	return registry.Descriptor{
		Group: "core",
		Kind: resource.Kind{
			Name: resource.KindFolder, Segment: "folder", Array: "folders",
			NewSpec: func() resource.Spec { return new(FolderSpec) },
			BuiltIn: func() []*resource.Resource {
				metadata := resource.Metadata{ID: resource.DefaultFolderID, Name: "default"}
				return []*resource.Resource{{Metadata: metadata, Spec: &FolderSpec{}}}
			},
		},
		Behaviour: func(*registry.Runtime) registry.Behaviour {
			return registry.Behaviour{Rules: admission.Rules{Admit: admitFolder, CheckDelete: checkFolderDelete}}
		},
	}
}

// Policies describes the kind AccessPolicy.
func Policies() registry.Descriptor {
	return registry.Descriptor{
		Group: "iam", Aliases: []string{"policy", "policies"},
		Kind: resource.Kind{
			Name: PolicyKind, Segment: "access-policy", Array: "accessPolicies", GrantsAccess: true,
			NewSpec: func() resource.Spec { return new(PolicySpec) },
			BuiltIn: func() []*resource.Resource { return admin(AdminPolicyID, &PolicySpec{Content: adminPolicy}) },
		},
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			prepare := func(p *admission.Preparation, r *resource.Resource) error {
				preparePolicy(runtime.Store.Kinds(), p, r)
				return nil
			}
			return registry.Behaviour{Rules: admission.Rules{Prepare: prepare, Admit: admitPolicy}}
		},
	}
}

// Users describes the kind User.
func Users() registry.Descriptor {
	return registry.Descriptor{
		Group: "iam",
		Kind: resource.Kind{
			Name: UserKind, Segment: "user", Array: "users", GrantsAccess: true,
			NewSpec: func() resource.Spec { return new(UserSpec) },
			BuiltIn: func() []*resource.Resource {
				return admin(AdminUserID, &UserSpec{AccessPolicyIDs: []string{AdminPolicyID}})
			},
		},
	}
}

// Tokens describes the kind UserToken.
func Tokens() registry.Descriptor {
	return registry.Descriptor{
		Group: "iam", Aliases: []string{"token", "tokens"},
		Kind: resource.Kind{
			Name: TokenKind, Segment: "user-token", Array: "userTokens", GrantsAccess: true, NeverPruned: true,
			NewSpec:   func() resource.Spec { return new(TokenSpec) },
			NewStatus: func() any { return new(TokenStatus) },
		},
		View: tokenView(),
		Behaviour: func(*registry.Runtime) registry.Behaviour {
			return registry.Behaviour{
				Rules: admission.Rules{Admit: admitToken},
				API:   server.API{Routes: []server.Route{issueRoute()}, Reveal: issueAtFirstGet, Authenticate: authenticate},
			}
		},
	}
}

func admin(id string, spec resource.Spec) []*resource.Resource {
	metadata := resource.Metadata{ID: id, Name: "admin", FolderID: resource.DefaultFolderID}
	return []*resource.Resource{{Metadata: metadata, Spec: spec}}
}
