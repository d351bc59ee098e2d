package kindpages

import (
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/view"
)

func clusters() console.KindPages {
	setAddons := func(spec resource.Spec, addons []addon.Addon) { spec.(*etcd.Spec).Addons = addons }
	return console.KindPages{
		Kind: etcd.Kind, Noun: "cluster", Title: "etcd clusters", Section: services,
		About: "Each instance of a cluster gets a free Machine in its subnet.",
		Hints: clusterHints,
		Blank: func(r *resource.Resource) {
			r.Spec.(*etcd.Spec).Instances = []etcd.Instance{{ID: "a"}, {ID: "b"}, {ID: "c"}}
		},
		Panels: members,
		Tabs: []console.Tab{
			{Name: "connect", Title: "Connect", Blocks: howToConnect},
			{Name: "snapshots", Title: "Snapshots", Live: true, Blocks: snapshotList},
		},
		Actions: slices.Concat(
			[]console.Action{growAction(), shrinkAction(), upgradeAction(), addonsAction(setAddons)},
			memberActions(), snapshotActions(), credentialActions()),
	}
}

func clusterHints(v *console.Visit) (form.Hints, error) {
	daemon, err := v.API.Daemon(v.Context())
	return withServiceHints(daemon, form.Hints{
		"spec.etcdVersion": {
			Label: "etcd version", Choices: form.Choices(daemon.Components["etcd"]...), Placeholder: "The bundle's default",
		},
		"spec.instances":                   {Help: "A cluster has 1, 3, 5 or 7. Three survive the loss of one."},
		"spec.instances[].id":              {Label: "ID"},
		"spec.instances[].vpcSubnetId":     {Required: true},
		"spec.instances[].machineSelector": {Advanced: true, Help: "These labels add to the cluster's selector."},
		"spec.vmOfferId":                   {Advanced: true, Label: "VM offer"},
		"spec.volumeOfferId":               {Advanced: true, Label: "Volume offer"},
		"spec.volumeSizeGiB":               {Advanced: true, Label: "Volume size in GiB"},
		"spec.createPublicIpv4":            {Advanced: true, Label: "Serve clients at public addresses too"},
		"spec.rootPassword":                {Advanced: true, Help: "Without one, Airlift generates it."},
		"spec.backup":                      {Advanced: true, Label: "Scheduled snapshots"},
		"spec.backup.interval":             {Placeholder: "24h"},
		"spec.backup.keep":                 {Label: "How many to keep", Placeholder: "7"},
		"spec.backup.targetId":             {Label: "Copy them to", Placeholder: "No target"},
		"spec.certificateAuthorityId":      {Advanced: true, Placeholder: "The cluster's own"},
		"spec.clientAuth": {
			Advanced: true, Label: "Clients log in with", Placeholder: "The default (password)",
			Choices: form.Choices(etcd.AuthPassword, etcd.AuthCertificate), Help: "This cannot change later.",
		},
		"spec.allowedClientCidrs": {Advanced: true, Label: "Allowed client ranges", Help: "Networks beyond the VPC."},
		"spec.extraSans":          {Advanced: true, Label: "More names for the certificates"},
		"spec.quotaGiB":           {Advanced: true, Label: "Quota in GiB", Placeholder: "2"},
		"spec.dataDir":            {Advanced: true, Label: "Data directory", Help: "This cannot change later."},
		"spec.spreadBy": {
			Advanced: true, Placeholder: "rack", Help: "Members go to Machines with different values of this label.",
		},
		"spec.autoReplaceAfter": {
			Advanced: true, Help: "How long a host may be dead, such as 30m, before its member moves. Empty is never.",
		},
		"spec.tuning":                   {Advanced: true},
		"spec.tuning.heartbeatInterval": {Placeholder: "100ms"},
		"spec.tuning.electionTimeout":   {Placeholder: "1s"},
		"spec.tuning.historyRetention":  {Placeholder: "1h"},
		"spec.tuning.maxRequestKiB":     {Label: "Largest request in KiB", Placeholder: "1536"},
	}), err
}

func members(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	status := resource.StatusOrZero[etcd.Status](r)
	if len(status.Instances) == 0 {
		return nil, nil
	}
	block := console.Block{Title: "Members"}
	for _, instance := range status.Instances {
		block.Cards = append(block.Cards, memberCard(v, r, instance))
	}
	// The view's first section is these members, as a table.
	return append([]console.Block{block}, v.Sections(r)[1:]...), nil
}

func memberCard(v *console.Visit, r *resource.Resource, i etcd.InstanceStatus) console.Card {
	card := console.Card{
		Title: i.ID, Role: strings.TrimSpace(i.Role + " " + i.Transition), Leads: i.Role == "leader",
		State: console.State(i.Health),
		Facts: []console.Fact{
			{Name: "Host", Value: v.LinkTo(machine.Kind, i.MachineID, i.Machine)},
			fact("Address", i.PrivateIPv4), fact("Rack", i.Rack), fact("Version", i.Version),
		},
	}
	switch {
	case i.Drained:
		card.State = console.Cell{Text: "drained", Tone: view.Wary}
	case i.Transition != "" && i.Health != etcd.Healthy:
		// It is not expected to serve. If it is stuck, a condition says so.
		card.Role = i.Role
		card.State = console.Cell{Text: i.Transition, Tone: view.Busy}
	}
	if !i.ObservedAt.IsZero() {
		lag := ""
		if i.Lag != nil {
			lag = fmt.Sprintf("%d entries", *i.Lag)
		}
		card.Facts = append(card.Facts, fact("Size", view.Size(i.DBSizeBytes)), fact("Lag", lag),
			fact("Free disk", view.Size(i.FreeBytes)), console.Fact{Name: "Seen", Value: console.Ago(i.ObservedAt)})
	}
	if v.MayHere(access.ReadLogs) {
		logs := v.URL(r.Kind, r.Key(), "logs") + console.Query("instance", i.ID)
		card.Links = append(card.Links, console.Link{Text: "Logs", URL: logs})
	}
	if v.MayHere(access.Update) {
		card.Links = append(card.Links,
			console.Link{Text: "Restart", URL: v.ActionURL(r, etcd.VerbRestart, "instance", i.ID)},
			console.Link{Text: "Rebuild", URL: v.ActionURL(r, etcd.VerbRebuild, "instance", i.ID)},
			console.Link{Text: "Replace", URL: v.ActionURL(r, api.VerbReplace, "instance", i.ID)})
	}
	return card
}

func fact(name, text string) console.Fact {
	return console.Fact{Name: name, Value: console.Cell{Text: text}}
}
