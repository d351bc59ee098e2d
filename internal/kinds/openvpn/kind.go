package openvpn

import (
	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	apiserver "airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service"
)

// The names of the kinds.
const (
	ServerKind   = "OpenVpn"
	SettingsKind = "OpenVpnUserSettings"
	UserKind     = "OpenVpnUser"
)

// Servers describes the kind OpenVpn.
func Servers() registry.Descriptor {
	kind := resource.Kind{Name: ServerKind, Segment: "open-vpn", Array: "openVpns"}
	descriptor := service.Describe[ServerSpec, ServerStatus](kind, newService)
	descriptor.Group = "vpn"
	descriptor.Aliases = []string{"vpn", "vpns"}
	descriptor.View = serverView()
	// A server can be deleted only after its users, and has no other data.
	descriptor.DeleteWarning = nil
	return descriptor
}

func newService(env *service.Env) (service.Service, service.Extras) {
	c := NewController(env)
	return c, service.Extras{
		Verbs:   map[string]admission.Verb{api.VerbReplace: {Summary: "Move the server to another VM", Read: c.Replace}},
		Metrics: reportMetrics,
		Routes:  []apiserver.Route{sessionsRoute(env)},
		Warner:  warnOfServerChange,
		Advice:  advise,
		// nginx is left out, since it may log the path of a link.
		LogUnits: []string{vpnUnit(), role().Text("openvpn_keeper_unit")},
	}
}

// Settings describes the kind OpenVpnUserSettings.
func Settings() registry.Descriptor {
	return registry.Descriptor{
		Group: "vpn",
		Kind: resource.Kind{
			Name: SettingsKind, Segment: "open-vpn-user-settings", Array: "openVpnUserSettings",
			NewSpec:   func() resource.Spec { return new(SettingsSpec) },
			NewStatus: func() any { return new(SettingsStatus) },
		},
		View: settingsView(),
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			return registry.Behaviour{
				Rules:      admission.Rules{Admit: AdmitSettings},
				Controller: Dependents{service.NewEnv(runtime)},
				Warner:     warnOfSettingsChange,
			}
		},
	}
}

// Users describes the kind OpenVpnUser.
func Users() registry.Descriptor {
	return registry.Descriptor{
		Group: "vpn",
		Kind: resource.Kind{
			Name: UserKind, Segment: "open-vpn-user", Array: "openVpnUsers",
			NewSpec:   func() resource.Spec { return new(UserSpec) },
			NewStatus: func() any { return new(UserStatus) },
		},
		View: userView(),
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			env := service.NewEnv(runtime)
			return registry.Behaviour{
				Rules: admission.Rules{Admit: AdmitUser, Verbs: map[string]admission.Verb{
					VerbRekey: {Summary: "Revoke its certificate, and issue another", Read: Dependents{env}.Rekey},
				}},
				Warner:     warnOfUserChange,
				Controller: Dependents{env},
				API: apiserver.API{Actions: map[string]apiserver.Action{"link": {
					Summary: "Make a link to its profile", Needs: access.ReadSecrets,
					Body: LinkRequest{}, Reply: Link{}, Run: NewController(env).Link,
				}}},
			}
		},
	}
}
