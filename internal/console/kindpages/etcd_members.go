package kindpages

import (
	"fmt"
	"net/url"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
)

const (
	largestCluster = 7
	// resizeStep keeps the number of members odd.
	resizeStep = 2
)

func instancesOf(r *resource.Resource) []etcd.Instance { return r.Spec.(*etcd.Spec).Instances }

func growAction() console.Action {
	return console.Action{
		Name: "grow", Title: "Grow", Needs: access.Update, Prominent: true,
		Offered:     func(r *resource.Resource) bool { return len(instancesOf(r)) < largestCluster },
		Explanation: "This adds two members, one at a time. Each joins as a learner, and votes once it has caught up.",
		Fields: func(v *console.Visit, r *resource.Resource) ([]form.Field, error) {
			hint, err := v.ReferenceHint(network.SubnetKind, form.Hint{Label: "Subnet of the new members"})
			hint.Control = form.Line
			if hint.Choices != nil {
				hint.Control = form.Select
			}
			present := v.API.Spelling(v.Context(), network.SubnetKind, instancesOf(r)[0].VpcSubnetID)
			return []form.Field{{Path: "spec.instances", Hint: hint, Values: []string{present}}}, err
		},
		Edit: func(r *resource.Resource, values url.Values) error {
			spec := r.Spec.(*etcd.Spec)
			for range resizeStep {
				added := etcd.Instance{ID: nextInstanceID(spec.Instances), VpcSubnetID: values.Get("spec.instances")}
				spec.Instances = append(spec.Instances, added)
			}
			return nil
		},
	}
}

// nextInstanceID returns the first letter that is free. A cluster has fewer instances than there are letters.
func nextInstanceID(instances []etcd.Instance) string {
	letter := 'a'
	for slices.ContainsFunc(instances, func(i etcd.Instance) bool { return resource.Key(i.ID) == string(letter) }) {
		letter++
	}
	return string(letter)
}

func shrinkAction() console.Action {
	return console.Action{
		Name: "shrink", Title: "Shrink", Needs: access.Update,
		Offered:     func(r *resource.Resource) bool { return len(instancesOf(r)) > 1 },
		Explanation: "This removes two members, one at a time, and wipes their hosts. The others keep all data.",
		Fields: func(_ *console.Visit, r *resource.Resource) ([]form.Field, error) {
			hint := form.Hint{Label: "The two members to remove", Control: form.Checkboxes, Choices: instanceChoices(r)}
			return []form.Field{{Path: "remove", Hint: hint}}, nil
		},
		Edit: func(r *resource.Resource, values url.Values) error {
			if len(values["remove"]) != resizeStep {
				return console.Invalid("remove", "choose two, so that the number of members stays odd")
			}
			spec := r.Spec.(*etcd.Spec)
			chosen := func(i etcd.Instance) bool { return slices.Contains(values["remove"], i.ID) }
			spec.Instances = slices.DeleteFunc(spec.Instances, chosen)
			return nil
		},
	}
}

func instanceChoices(r *resource.Resource) []form.Choice {
	seen := resource.StatusOrZero[etcd.Status](r).Instances
	var choices []form.Choice
	for _, instance := range instancesOf(r) {
		label := instance.ID
		if at := slices.IndexFunc(seen, func(i etcd.InstanceStatus) bool { return i.ID == instance.ID }); at >= 0 {
			label += fmt.Sprintf(" on %s: %s %s", seen[at].Machine, seen[at].Health, seen[at].Role)
		}
		choices = append(choices, form.Choice{Value: instance.ID, Label: label})
	}
	return choices
}

func upgradeAction() console.Action {
	return console.Action{
		Name: "upgrade", Title: "Upgrade", Needs: access.Update,
		Explanation: "Airlift saves a snapshot, and then restarts the members one at a time on the new version.",
		Fields: func(v *console.Visit, r *resource.Resource) ([]form.Field, error) {
			daemon, err := v.API.Daemon(v.Context())
			hint := form.Hint{
				Label: "etcd version", Control: form.Radios, Choices: form.Choices(daemon.Components["etcd"]...),
				Help: "These are in the bundle. The cluster has " + r.Spec.(*etcd.Spec).EtcdVersion + " now.",
			}
			return []form.Field{{Path: "spec.etcdVersion", Hint: hint}}, err
		},
		Edit: func(r *resource.Resource, values url.Values) error {
			if !values.Has("spec.etcdVersion") {
				return console.Invalid("spec.etcdVersion", "choose one")
			}
			r.Spec.(*etcd.Spec).EtcdVersion = values.Get("spec.etcdVersion")
			return nil
		},
	}
}

func instanceField(r *resource.Resource, placeholder string) form.Field {
	hint := form.Hint{Label: "Member", Control: form.Select, Choices: instanceChoices(r), Placeholder: placeholder}
	return form.Field{Path: "instance", Hint: hint}
}

func memberActions() []console.Action {
	return []console.Action{
		{
			Name: etcd.VerbRestart, Title: "Restart members", Needs: access.Update,
			Explanation: "Each member waits until all others are healthy, and the leader first hands over. " +
				"A cluster of one serves no client meanwhile.",
			Fields: func(_ *console.Visit, r *resource.Resource) ([]form.Field, error) {
				reboot := form.Field{Path: "reboot", Hint: form.Hint{Label: "Reboot the hosts", Control: form.Checkbox}}
				return []form.Field{instanceField(r, "All, one at a time"), reboot}, nil
			},
			Run: func(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
				request := etcd.RestartRequest{Instance: values.Get("instance"), Reboot: values.Has("reboot")}
				return nil, v.Post(r, etcd.VerbRestart, request, nil)
			},
		},
		{
			Name: etcd.VerbRebuild, Title: "Rebuild a member", Needs: access.Update,
			Explanation: "The member is removed and joins again on the same host, with a new copy of the data, " +
				"once the others are a healthy quorum. Its old data stays there as member.removed.",
			Fields: func(_ *console.Visit, r *resource.Resource) ([]form.Field, error) {
				return []form.Field{instanceField(r, "")}, nil
			},
			Run: func(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
				return nil, v.Post(r, etcd.VerbRebuild, etcd.RebuildRequest{Instance: values.Get("instance")}, nil)
			},
		},
		{
			Name: api.VerbReplace, Title: "Replace a member", Needs: access.Update, Fields: replaceFields,
			Explanation: "The member moves to another VM. A live one leaves after its successor has joined, " +
				"and a dead one before. The old VM is wiped once etcd has confirmed the removal.",
			Run: func(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
				request := etcd.ReplaceRequest{Instance: values.Get("instance"), MachineID: values.Get("machineId")}
				return nil, v.Post(r, api.VerbReplace, request, nil)
			},
		},
	}
}

func replaceFields(v *console.Visit, r *resource.Resource) ([]form.Field, error) {
	free, err := v.API.Search(v.Context(), client.Query{Kind: machine.Kind, Unclaimed: true})
	hint := form.Hint{
		Label: "Move to", Control: form.Select, Choices: console.ChoicesByID(free.Resources),
		Placeholder: "Any free Machine that fits",
	}
	return []form.Field{instanceField(r, ""), {Path: "machineId", Hint: hint}}, err
}
