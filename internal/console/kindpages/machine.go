package kindpages

import (
	"fmt"
	"net/url"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const freeMachinesShown = 5

func machines() console.KindPages {
	remove := console.DeleteAction(func(*resource.Resource) []string { return nil })
	remove.Fields = func(*console.Visit, *resource.Resource) ([]form.Field, error) {
		hint := form.Hint{Label: "Its host will never return: forget it without cleaning it", Control: form.Checkbox}
		return []form.Field{{Path: "abandon", Hint: hint}}, nil
	}
	return console.KindPages{
		Kind: machine.Kind, Noun: "Machine", Title: "Machines", Section: infrastructure, Claimable: true,
		About: "A Machine is a VM that Airlift may use. It needs only sshd and systemd.",
		Hints: fixed(machineHints()), Panels: fitness, Actions: append(machineActions(), remove),
	}
}

func machineHints() form.Hints {
	return form.Hints{
		"spec.vpcSubnetId":             {Required: true},
		"spec.privateIpv4":             {Label: "Private address", Help: "Its IPv4 address in that subnet."},
		"spec.publicIpv4":              {Advanced: true, Label: "Public address"},
		"spec.vmOfferId":               {Advanced: true, Label: "VM offer"},
		"spec.volumeOfferId":           {Advanced: true, Label: "Volume offer"},
		"spec.volumeSizeGiB":           {Advanced: true, Label: "Volume size in GiB"},
		"spec.ssh":                     {Label: "SSH"},
		"spec.ssh.address":             {Advanced: true, Help: "HOST or HOST:PORT, if it is not the private address."},
		"spec.ssh.user":                {Placeholder: "root", Help: "Any other user needs sudo without a password."},
		"spec.ssh.privateKeyId":        {Required: true},
		"spec.ssh.hostKey":             {Advanced: true, Help: "Without one, the key that is first seen is trusted."},
		"spec.ssh.jump":                {Advanced: true, Label: "Jump hosts"},
		"spec.ssh.jump[].privateKeyId": {Required: true},
		"spec.ssh.jump[].hostKey":      {Advanced: true},
	}
}

func machineActions() []console.Action {
	drained := func(r *resource.Resource) bool { return r.Status.Drained }
	return []console.Action{
		{
			Name: "check", Title: "Check", Needs: access.Read, Prominent: true, Run: check,
			Explanation: "Airlift logs in anew and runs the preflight. It changes nothing on the host.",
		},
		{
			Name: api.VerbDrain, Title: "Drain", Needs: access.Update, Prominent: true, Run: console.Operation(api.VerbDrain),
			Offered: func(r *resource.Resource) bool { return !drained(r) },
			Explanation: "Its etcd member hands over leadership and stops, and stays down through a boot. That is refused " +
				"unless the others keep the quorum. Begin your maintenance only once the request is done.",
		},
		{
			Name: api.VerbUndrain, Title: "Undrain", Needs: access.Update, Prominent: true, Offered: drained,
			Run: console.Operation(api.VerbUndrain), Explanation: "This puts the Machine back in service.",
		},
		{
			Name: machine.VerbFacts, Title: "Read the host's facts", Needs: access.ReadLogs, Run: readFacts,
			Explanation: "This shows its system, load, memory, disks, units and addresses.",
		},
	}
}

func fitness(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	status := resource.StatusOrZero[machine.Status](r)
	if status.ClaimedBy != "" {
		holder, err := v.Excerpt("Claimed by", client.Query{Text: resource.Key(status.ClaimedBy), Limit: 1})
		holder.Text = status.ClaimedFor
		holder.Links = nil
		return []console.Block{holder}, err
	}
	if len(status.Fitness) == 0 {
		return nil, nil
	}
	table := verdictTable()
	for _, verdict := range status.Fitness {
		addVerdict(&table, verdict.Kind, verdict.Problem)
	}
	return []console.Block{{Title: "Fitness", Table: table}}, nil
}

func verdictTable() console.Table {
	return console.Table{Headings: []string{"Service", "Verdict", "Problem"}}
}

func addVerdict(table *console.Table, kind, problem string) {
	verdict := console.Cell{Text: "fit", Tone: view.Good}
	if problem != "" {
		verdict = console.Cell{Text: "not fit", Tone: view.Bad}
	}
	table.Add(console.Cell{Text: kind}, verdict, console.Cell{Text: problem, Wraps: true})
}

func check(v *console.Visit, r *resource.Resource, _ url.Values) (*console.Page, error) {
	var found machine.Check
	if err := v.Post(r, "check", nil, &found); err != nil {
		return nil, err
	}
	if found.Problem != "" {
		return &console.Page{Blocks: []console.Block{{Tone: view.Bad, Text: found.Problem}}}, nil
	}
	blocks := []console.Block{{Tone: view.Good, Text: "Airlift can log in, and the host passes the preflight."}}
	for _, warning := range found.Warnings {
		blocks = append(blocks, console.Block{Tone: view.Wary, Text: warning})
	}
	result := console.Block{Table: verdictTable(), Facts: []console.Fact{
		fact("OS", found.OS), fact("Architecture", found.Architecture),
		fact("Clock", fmt.Sprintf("%+.1f s", found.ClockOffsetSeconds)),
	}}
	for _, s := range found.Services {
		addVerdict(&result.Table, s.Kind, s.Problem)
	}
	return &console.Page{Blocks: append(blocks, result)}, nil
}

func readFacts(v *console.Visit, r *resource.Resource, _ url.Values) (*console.Page, error) {
	var facts machine.Facts
	err := v.Post(r, machine.VerbFacts, nil, &facts)
	if facts.Problem != "" {
		return &console.Page{Blocks: []console.Block{{Tone: view.Bad, Text: facts.Problem}}}, err
	}
	return &console.Page{Blocks: []console.Block{{Output: facts.Text}}}, err
}

func freeMachines(v *console.Visit) ([]console.Block, error) {
	if !v.May(access.Read, machine.Kind) {
		return nil, nil
	}
	block, err := v.Excerpt("Free Machines", client.Query{Kind: machine.Kind, Unclaimed: true, Limit: freeMachinesShown})
	if len(block.Table.Rows) == 0 {
		block.Text = "None is free."
	}
	if v.May(access.Create, machine.Kind) {
		block.Links = append(block.Links, console.Link{Text: "New Machine", URL: v.NewURL(machine.Kind)})
	}
	return []console.Block{block}, err
}

func sshKeys() console.KindPages {
	return console.KindPages{
		Kind: machine.KeyKind, Noun: "SSH key", Title: "SSH keys", Section: infrastructure,
		About: "Airlift logs in to Machines with an SSH key, which it stores encrypted.",
		Hints: fixed(form.Hints{
			"spec.privateKey": {Control: form.Text, Help: "Paste the whole file, from its line BEGIN to its line END."},
			"spec.passphrase": {Help: "Only if the key has one."},
			"spec.certificate": {
				Advanced: true, Control: form.Text, Help: "The line of its -cert.pub file, if a CA has signed it.",
			},
			"spec.agentKey": {
				Advanced: true, Control: form.Text,
				Help: "In place of a private key: the public key of one in the agent of `serve --ssh-agent`.",
			},
		}),
	}
}
