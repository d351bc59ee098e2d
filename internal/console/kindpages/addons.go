package kindpages

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

func offeredAddons(daemon api.Daemon) []addon.Addon {
	var offered []addon.Addon
	for _, name := range daemon.Addons {
		for _, version := range daemon.Components[name] {
			offered = append(offered, addon.Addon{Name: name, Version: version})
		}
	}
	return offered
}

// withServiceHints adds to a service's own hints those of the fields that all services have.
func withServiceHints(daemon api.Daemon, own form.Hints) form.Hints {
	var versions []string
	for _, offered := range offeredAddons(daemon) {
		versions = append(versions, offered.Version)
	}
	hints := form.Hints{
		"spec.tier":              {Omitted: true},
		"spec.addons":            {Advanced: true, Help: "Programs that run beside the service, on each of its hosts."},
		"spec.addons[].name":     {Required: true, Choices: form.Choices(daemon.Addons...)},
		"spec.addons[].version":  {Required: true, Choices: form.Choices(versions...)},
		"spec.addons[].settings": {Help: "Variables for its role, if it takes any."},
		"spec.machineSelector":   {Advanced: true, Help: "Only Machines with these labels are claimed."},
	}
	maps.Copy(hints, own)
	return hints
}

func addonsAction(set func(resource.Spec, []addon.Addon)) console.Action {
	return console.Action{
		Name: "addons", Title: "Addons", Needs: access.Update,
		Explanation: "An addon runs beside the service, on each of its hosts. The service is not restarted for one.",
		Fields: func(v *console.Visit, r *resource.Resource) ([]form.Field, error) {
			daemon, err := v.API.Daemon(v.Context())
			hint := form.Hint{
				Label: "Addons", Control: form.Checkboxes, Choices: form.Choices(addonNames(offeredAddons(daemon))...),
			}
			installed := addonNames(r.Spec.(service.Spec).WantedAddons())
			return []form.Field{{Path: "spec.addons", Hint: hint, Values: installed}}, err
		},
		Edit: func(r *resource.Resource, values url.Values) error {
			addons := []addon.Addon{}
			for _, text := range slices.Sorted(slices.Values(values["spec.addons"])) {
				name, version, _ := strings.Cut(text, "@")
				addons = append(addons, addon.Addon{Name: name, Version: version})
			}
			set(r.Spec, addon.KeepAbsent(addons, r.Spec.(service.Spec).WantedAddons()))
			return nil
		},
	}
}

func addonNames(addons []addon.Addon) []string {
	var names []string
	for _, a := range addons {
		names = append(names, a.String())
	}
	return names
}
