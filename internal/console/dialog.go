package console

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// What the buttons of a change do. doRebase is doPlan against the resource as it is now.
const (
	doPlan   = "plan"
	doApply  = "apply"
	doRebase = "rebase"
)

// generationField holds the generation at which the visitor began.
const generationField = "generation"

// dialog is a form on its way to a change. The daemon keeps no state for it: each page carries all that was typed.
type dialog struct {
	*Visit
	title  string
	crumbs []Link
	// back is where the visitor came from.
	back string
	// current is the resource as it is stored, with its status. It is zero if there is none yet.
	current resource.Resource

	do     string
	values url.Values
	// The form goes in the last of the blocks.
	blocks   []Block
	modes    []Button
	fields   []form.Field
	problems []Link
	stale    bool
}

// newDialog takes a nil resource for a change that makes one.
func (v *Visit) newDialog(title string, pages KindPages, r *resource.Resource) *dialog {
	d := &dialog{Visit: v, title: title, back: "/", values: maps.Clone(v.request.Form), blocks: []Block{{}}}
	if v.posted() {
		d.values = maps.Clone(v.request.PostForm)
		d.do = d.values.Get("do")
	}
	d.values.Del("do")
	if pages.Kind != "" {
		d.back = pages.url()
		d.crumbs = []Link{{Text: pages.Title, URL: d.back}}
	}
	if r == nil {
		return d
	}
	d.current = *r
	d.back = v.URL(r.Kind, r.Key())
	d.crumbs = append(d.crumbs, Link{Text: r.Metadata.Name, URL: d.back})
	if !v.posted() || d.do == doRebase {
		d.values.Set(generationField, strconv.FormatInt(r.Metadata.Generation, 10))
	}
	return d
}

func (d *dialog) wantsChange() bool { return d.do == doPlan || d.do == doApply || d.do == doRebase }

// guarded returns a client whose change is refused if the resource has changed since the form was opened.
func (d *dialog) guarded() *client.Client {
	generation, _ := strconv.ParseInt(d.values.Get(generationField), 10, 64) // the API refuses a zero
	return d.API.IfGeneration(generation)
}

func reviewButton() Button { return Button{Text: "Show the plan", Do: doPlan, Primary: true} }

// page draws the form, with what was typed and what is wrong with it.
func (d *dialog) page(button Button) Page {
	if d.stale {
		button = Button{Text: "Show the plan against the current version", Do: doRebase, Primary: true}
	}
	f := &Form{Modes: d.modes, Problems: d.problems, Hidden: url.Values{}, Buttons: []Button{button}, Cancel: d.back}
	for _, field := range d.fields {
		if field.Advanced {
			f.Folded = append(f.Folded, field)
		} else {
			f.Fields = append(f.Fields, field)
		}
	}
	for _, name := range []string{generationField, modeField} {
		if d.values.Has(name) {
			f.Hidden[name] = d.values[name]
		}
	}
	d.blocks[len(d.blocks)-1].Form = f
	page := Page{Title: d.title, Crumbs: d.crumbs, Blocks: d.blocks}
	if len(d.problems) > 0 {
		page.status = http.StatusUnprocessableEntity
	}
	return page
}

// Invalid returns an error that stands at a field of the form.
func Invalid(path, format string, args ...any) error {
	return &client.Error{Status: http.StatusBadRequest, Message: path + ": " + fmt.Sprintf(format, args...)}
}

// isRefusal tells an answer to the visitor from a failure of the console.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*client.Error](err)
	return refused
}

// refuse puts each line of an error at the field that it names, and all of them above the form.
func (d *dialog) refuse(err error, subject *resource.Resource) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if subject != nil {
			line = strings.TrimPrefix(line, subject.String()+": ")
		}
		problem := Link{Text: line}
		path, message, _ := strings.Cut(line, ": ")
		if field := form.Place(d.fields, path, message); field != nil {
			problem = Link{Text: field.Label + ": " + message, URL: "#" + field.Path}
		}
		d.problems = append(d.problems, problem)
	}
}

// submit shows the plan for the resources, or applies them if the visitor has seen it.
func (d *dialog) submit(daemon *client.Client, resources ...*resource.Resource) (Page, error) {
	submission := client.Submission{Resources: resources}
	var page Page
	var err error
	if d.do == doApply {
		page, err = d.apply(daemon, submission)
	} else {
		page, err = d.review(daemon, submission)
	}
	if !isRefusal(err) {
		return page, err
	}
	d.stale = d.current.Kind != "" && client.HasStatus(err, http.StatusPreconditionFailed)
	switch {
	case d.stale:
		last := d.current.Status.LastChangeRequest
		const text = "%s has changed it since you opened this form, %s ago. Your version may undo that change."
		d.problems = []Link{{Text: fmt.Sprintf(text, last.CreatedByUser.Name, view.Age(last.CreateTime))}}
	case len(resources) == 1:
		d.refuse(err, resources[0])
	default:
		d.refuse(err, nil)
	}
	return d.page(reviewButton()), nil
}

func (d *dialog) apply(daemon *client.Client, submission client.Submission) (Page, error) {
	results, err := daemon.Submit(d.Context(), submission)
	if err != nil {
		return Page{}, err
	}
	if len(submission.Resources) > 1 {
		return Page{redirect: "/?notice=applied"}, nil
	}
	result := results[0]
	return Page{redirect: d.URL(result.Kind, resource.Key(result.ResourceID)) + Query("request", result.RequestID)}, nil
}

func (d *dialog) review(daemon *client.Client, submission client.Submission) (Page, error) {
	plans, err := daemon.Plan(d.Context(), submission)
	if err != nil {
		return Page{}, err
	}
	page := Page{Title: d.title + ": the plan", Crumbs: d.crumbs}
	for _, plan := range plans {
		shown := view.Plan(plan)
		verdict := Block{Text: shown.Title + ".", Tone: view.Busy}
		if plan.Obstacle != "" {
			verdict = Block{Text: shown.Title + ", but it could not be completed now.", Tone: view.Wary}
		}
		page.Blocks = append(append(page.Blocks, verdict), blocksOf(shown.Sections)...)
	}
	f := &Form{Hidden: d.values, Buttons: []Button{{Text: "Back", Do: "back"}}, Cancel: d.back}
	changes := slices.ContainsFunc(plans, func(p api.Plan) bool { return p.Action != string(admission.Unchanged) })
	if changes {
		f.Buttons = slices.Insert(f.Buttons, 0, Button{Text: "Apply", Do: doApply, Primary: true})
	}
	page.Blocks = append(page.Blocks, Block{Form: f})
	return page, nil
}
