package kindpages

import (
	"net/url"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
)

func takesCertificates(r *resource.Resource) bool {
	return r.Spec.(*etcd.Spec).ClientAuth == etcd.AuthCertificate
}

// howToConnect names the cluster by its id, since a name could mean something to a shell.
func howToConnect(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	status := resource.StatusOf[etcd.Status](r)
	if status == nil {
		return []console.Block{{Text: "The cluster has no members yet."}}, nil
	}
	manual := console.Block{
		Title:  "With any client",
		Text:   "Save the CA certificate below as ca.crt. The client must be in the VPC, or in an allowed range.",
		Output: "export ETCDCTL_ENDPOINTS=" + status.ClientURLs(false) + "\nexport ETCDCTL_CACERT=ca.crt\n",
	}
	login := console.Link{Text: "Show the password", URL: v.ActionURL(r, "secrets")}
	if takesCertificates(r) {
		manual.Output += "export ETCDCTL_CERT=client.crt ETCDCTL_KEY=client.key\netcdctl put greeting hello"
		login = console.Link{Text: "Issue a client certificate", URL: v.ActionURL(r, "client-cert")}
	} else {
		manual.Output += "etcdctl --user root put greeting hello"
	}
	if v.MayHere(access.ReadSecrets) {
		manual.Links = []console.Link{login}
	}
	blocks := []console.Block{
		{
			Title:  "With the command line",
			Output: `eval "$(airlift etcd env ` + r.Key() + `)"` + "\netcdctl put greeting hello",
		},
		manual,
	}
	if public := status.ClientURLs(true); public != "" {
		blocks = append(blocks, console.Block{Title: "Public endpoints", Output: public})
	}
	return append(blocks, console.Block{Title: "CA certificate", Output: status.CACert}), nil
}

func credentialActions() []console.Action {
	rotating := func(r *resource.Resource) bool { return resource.StatusOrZero[etcd.Status](r).FormerCATrusted }
	rotate := func(finish bool) func(*console.Visit, *resource.Resource, url.Values) (*console.Page, error) {
		return func(v *console.Visit, r *resource.Resource, _ url.Values) (*console.Page, error) {
			return nil, v.Post(r, etcd.VerbRotateCA, etcd.RotateCARequest{Finish: finish}, nil)
		}
	}
	return []console.Action{
		{
			Name: "client-cert", Title: "Issue a client certificate", Needs: access.ReadSecrets,
			Offered: takesCertificates, Run: issueClientCert,
			Explanation: "The key is shown once, and Airlift does not keep it. The audit log records this.",
			Fields: func(*console.Visit, *resource.Resource) ([]form.Field, error) {
				hint := form.Hint{Label: "Common name", Control: form.Line}
				return []form.Field{{Path: "name", Hint: hint, Values: []string{"root"}}}, nil
			},
		},
		{
			Name: etcd.VerbRotateCA, Title: "Rotate the CA", Needs: access.Update, Run: rotate(false),
			Offered: func(r *resource.Resource) bool { return !rotating(r) },
			Explanation: "The members restart one at a time with a new CA. " +
				"They trust the former one too, until you finish the rotation.",
		},
		{
			Name: "finish-rotation", Title: "Finish the CA's rotation", Needs: access.Update, Run: rotate(true),
			Offered:     rotating,
			Explanation: "Clients that know only the former CA stop working. Give them the new one first.",
		},
	}
}

func issueClientCert(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
	var issued etcd.ClientCert
	err := v.Post(r, "client-cert", etcd.ClientCertRequest{Name: values.Get("name")}, &issued)
	return &console.Page{Blocks: []console.Block{
		{Title: "client.crt", Output: issued.Certificate},
		{Title: "client.key", Output: issued.Key},
		{Title: "ca.crt", Output: issued.CACert},
	}}, err
}
