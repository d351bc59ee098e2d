package console

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

const confirmField = "confirm"

func (v *Visit) offers(action Action, r *resource.Resource) bool {
	return v.MayHere(action.Needs) && (action.Offered == nil || action.Offered(r))
}

func act(v *Visit) (Page, error) {
	pages, r, err := v.target()
	if err != nil {
		return Page{}, err
	}
	at := slices.IndexFunc(pages.Actions, func(a Action) bool { return a.Name == v.request.PathValue("action") })
	if at < 0 {
		return Page{}, errNoPage()
	}
	action := pages.Actions[at]
	// What is posted goes on to the API, which refuses it and records that.
	if !v.posted() && !v.MayHere(action.Needs) {
		return Page{}, forbidden(action.Needs, r.String())
	}
	d := v.newDialog(action.Title, pages, r)
	d.blocks = []Block{{Text: action.Explanation}}
	if action.Fields != nil {
		d.fields, err = action.Fields(v, r)
		if err != nil {
			return Page{}, err
		}
	}
	if action.Edit != nil {
		return d.edit(action, r)
	}
	return d.run(action, r)
}

func (d *dialog) fill() {
	for i := range d.fields {
		if d.posted() {
			d.fields[i].Values = nil // a browser does not send a box that is not checked
		}
		d.fields[i].Fill(d.values)
	}
}

func (d *dialog) edit(action Action, r *resource.Resource) (Page, error) {
	d.fill()
	if !d.wantsChange() {
		return d.page(reviewButton()), nil
	}
	d.API.MakeEditable(d.Context(), r)
	if err := action.Edit(r, d.values); err != nil {
		d.refuse(err, r)
		return d.page(reviewButton()), nil
	}
	return d.submit(d.guarded(), r)
}

func (d *dialog) run(action Action, r *resource.Resource) (Page, error) {
	var losses []string
	if action.Losses != nil {
		losses = action.Losses(r)
	}
	for _, loss := range losses {
		d.blocks = slices.Insert(d.blocks, 0, Block{Tone: view.Bad, Text: capitalised(loss) + "."})
	}
	if len(losses) > 0 {
		hint := form.Hint{Label: "Type the name " + r.Metadata.Name + " to confirm", Control: form.Line}
		d.fields = append(d.fields, form.Field{Path: confirmField, Hint: hint})
	}
	if !d.posted() {
		d.values.Del(confirmField) // a link must not type the name
	}
	d.fill()
	button := Button{Text: action.Title, Do: "run", Primary: action.Losses == nil, Danger: action.Losses != nil}
	if !d.posted() {
		return d.page(button), nil
	}
	// A browser drops the line breaks of a name that is pasted.
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	if len(losses) > 0 && squeeze(d.values.Get(confirmField)) != squeeze(r.Metadata.Name) {
		d.refuse(Invalid(confirmField, "that is not the name"), r)
		return d.page(button), nil
	}
	result, err := action.Run(d.Visit, r, d.values)
	switch {
	case isRefusal(err):
		d.refuse(err, r)
		return d.page(button), nil
	case err != nil:
		return Page{}, err
	case result == nil:
		return Page{redirect: d.back + Query("request", d.accepted.RequestID)}, nil
	}
	result.Title = action.Title
	result.Crumbs = d.crumbs
	result.Buttons = []Link{{Text: "Done", URL: d.back}}
	return *result, nil
}

// Operation returns a Run for a verb that has no arguments.
func Operation(verb string) func(*Visit, *resource.Resource, url.Values) (*Page, error) {
	return func(v *Visit, r *resource.Resource, _ url.Values) (*Page, error) {
		return nil, v.Post(r, verb, nil, nil)
	}
}

// withCommonActions adds those that a kind has not defined itself.
func withCommonActions(own []Action, kinds registry.Descriptors, kind registry.Descriptor) []Action {
	var common []Action
	if kind.Hosted {
		common = pauseActions()
	}
	// A secret may be in a part of the spec that is optional.
	probe := kind.NewSpec()
	form.Populate(reflect.ValueOf(probe).Elem())
	if len(probe.Secrets()) > 0 {
		common = append(common, Action{
			Name: "secrets", Title: "Show secrets", Needs: access.ReadSecrets, Run: showSecrets,
			Explanation: "This shows the secrets on your screen. The audit log records it.",
		})
	}
	common = append(common, DeleteAction(kinds.Losses))
	return slices.Concat(own, slices.DeleteFunc(common, func(a Action) bool {
		return slices.ContainsFunc(own, func(defined Action) bool { return defined.Name == a.Name })
	}))
}

func pauseActions() []Action {
	return []Action{
		{
			Name: api.VerbPause, Title: "Pause", Needs: access.Update, Run: Operation(api.VerbPause),
			Offered: func(r *resource.Resource) bool { return !r.Status.Paused },
			Explanation: "The service keeps running and is still observed. " +
				"Nothing on its hosts is changed or repaired until it is resumed.",
		},
		{
			Name: api.VerbResume, Title: "Resume", Needs: access.Update, Run: Operation(api.VerbResume), Prominent: true,
			Offered:     func(r *resource.Resource) bool { return r.Status.Paused },
			Explanation: "Airlift takes the pending steps, and repairs the hosts again.",
		},
		{
			Name: api.VerbRefresh, Title: "Refresh its hosts", Needs: access.Update, Run: Operation(api.VerbRefresh),
			Explanation: "This brings the hosts to the roles and the bundle of this daemon. It may restart the service.",
		},
	}
}

func showSecrets(v *Visit, r *resource.Resource, _ url.Values) (*Page, error) {
	r, err := v.WithSecrets(r)
	if err != nil {
		return nil, err
	}
	secrets := r.Secrets()
	if len(secrets) == 0 {
		return &Page{Blocks: []Block{{Text: "It has no secret that you may read."}}}, nil
	}
	page := &Page{}
	for _, path := range slices.Sorted(maps.Keys(secrets)) {
		page.Blocks = append(page.Blocks, Block{Title: path, Output: *secrets[path]})
	}
	return page, nil
}

// DeleteAction deletes a resource. If a kind adds the checkbox "abandon" to its Fields, that is passed on.
func DeleteAction(losses func(*resource.Resource) []string) Action {
	run := func(v *Visit, r *resource.Resource, values url.Values) (*Page, error) {
		_, err := v.API.Delete(v.Context(), v.API.Kinds.Named(r.Kind), r.Metadata.ID, values.Has("abandon"))
		return &Page{redirect: v.ListURL(r.Kind) + "?notice=deleting"}, err
	}
	return Action{
		Name: "delete", Title: "Delete", Needs: access.Delete, Losses: losses, Run: run,
		Explanation: "This deletes the resource, and removes what it has on any host. It cannot be undone.",
	}
}
