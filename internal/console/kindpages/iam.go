package kindpages

import (
	"net/http"
	"net/url"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/resource"
)

func folders() console.KindPages {
	return console.KindPages{
		Kind: resource.KindFolder, Noun: "folder", Title: "Folders", Section: accessControl,
		About: "A folder groups resources, so that a policy can give rights on all of them.",
	}
}

func users() console.KindPages {
	return console.KindPages{
		Kind: iam.UserKind, Noun: "user", Title: "Users", Section: accessControl,
		About: "A user has the rights of its policies, and logs in with a token.",
		Hints: fixed(form.Hints{"spec.accessPolicyIds": {Label: "Policies"}, "spec.email": {Advanced: true}}),
	}
}

func tokens() console.KindPages {
	return console.KindPages{
		Kind: iam.TokenKind, Noun: "token", Title: "Tokens", Section: accessControl,
		About: "A token acts as its user. Create it, and then issue its secret. Deleting it ends its sessions too.",
		Hints: fixed(form.Hints{
			"spec.expiresAt":   {Help: "A date such as 2027-03-01, or a time. Empty is never."},
			"spec.sendToEmail": {Omitted: true},
		}),
		Actions: []console.Action{{
			Name: "issue", Title: "Issue its secret", Needs: access.Update, Prominent: true, Run: issue,
			Explanation: "The new secret is shown once. Any earlier one stops working at once, and so do its sessions.",
		}},
	}
}

func issue(v *console.Visit, r *resource.Resource, _ url.Values) (*console.Page, error) {
	issued, err := v.API.One(v.Context(), http.MethodPost, client.Path(v.API.Kinds.Named(r.Kind), r.Metadata.ID)+"/issue")
	if err != nil {
		return nil, err
	}
	return &console.Page{Blocks: []console.Block{{
		Title: "Secret", Text: "Copy it now. It is never shown again.",
		Output: resource.StatusOrZero[iam.TokenStatus](issued).Token,
	}}}, nil
}

func policies() console.KindPages {
	return console.KindPages{
		Kind: iam.PolicyKind, Noun: "policy", Title: "Policies", Section: accessControl,
		About: "A policy grants actions on kinds of resource. Whatever no policy grants is denied.",
		Hints: fixed(form.Hints{"spec.content": {
			Label: "Rules", Control: form.Text,
			Help: "The actions are read, readSecrets, readLogs, create, update, delete, use, write, audit and *. " +
				"A rule may have a condition, such as `\"when\": \"folder == 'team'\"`.",
		}}),
		Blank: func(r *resource.Resource) {
			r.Spec.(*iam.PolicySpec).Content = "{\"rules\": [\n  {\"action\": [\"read\"], \"resources\": [\"*\"]}\n]}"
		},
		Panels: func(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
			holders, err := v.Excerpt("Users", client.Query{Kind: iam.UserKind, RefersTo: r.Key(), Limit: usersShown})
			if len(holders.Table.Rows) == 0 {
				holders.Text = "No user that you can see has it."
			}
			return []console.Block{{Title: "Rules", Output: r.Spec.(*iam.PolicySpec).Content}, holders}, err
		},
	}
}
