package console

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

const (
	// modeField holds modeForm or modeYAML. Each is also what the button does that switches to it.
	modeField = "mode"
	modeForm  = "form"
	modeYAML  = "yaml"
	// manifestField holds the text in modeYAML.
	manifestField = "manifest"
)

// editor is a dialog about one whole resource, as a form or as YAML.
type editor struct {
	*dialog
	// draft begins as the stored resource or as a blank one, and takes what was typed.
	draft *resource.Resource
	hints form.Hints
}

func create(v *Visit) (Page, error) {
	pages, err := v.kind()
	if err != nil {
		return Page{}, err
	}
	if !v.posted() && !v.May(access.Create, pages.Kind) {
		return Page{}, forbidden(access.Create, "any "+pages.Noun)
	}
	e := editor{dialog: v.newDialog("New "+pages.Noun, pages, nil), draft: pages.descriptor.New()}
	e.blocks[0].Text = pages.About
	if pages.Blank != nil {
		pages.Blank(e.draft)
	}
	return e.serve(pages, v.API.IfAbsent())
}

func edit(v *Visit) (Page, error) {
	pages, r, err := v.target()
	if err != nil {
		return Page{}, err
	}
	if !v.posted() && !v.MayHere(access.Update) {
		return Page{}, forbidden(access.Update, r.String())
	}
	e := editor{dialog: v.newDialog("Edit", pages, r), draft: r}
	v.API.MakeEditable(v.Context(), r)
	r.Metadata.Generation = 0 // the form has it
	return e.serve(pages, e.guarded())
}

func (e *editor) serve(pages KindPages, daemon *client.Client) (Page, error) {
	var err error
	e.hints, err = e.hintsOf(pages)
	if err != nil {
		return Page{}, err
	}
	var unreadable error
	if e.posted() {
		unreadable = e.take()
	} else {
		err = e.open()
	}
	if unreadable == nil && (e.do == modeForm || e.do == modeYAML) {
		err = e.switchTo(e.do)
	}
	if err != nil {
		return Page{}, err
	}
	e.describe()
	if unreadable != nil {
		e.refuse(unreadable, nil)
	} else if e.wantsChange() {
		return e.submit(daemon, e.draft)
	}
	return e.page(reviewButton()), nil
}

// hasForm is false for a spec that holds other resources.
func (e *editor) hasForm() bool {
	_, isGroup := e.draft.Spec.(*resource.Group)
	return !isGroup
}

// open fills the form from the draft, and a new resource's required fields also from the link that has led here.
func (e *editor) open() error {
	linked := maps.Clone(e.values)
	mode := modeForm
	if !e.hasForm() || e.values.Get(modeField) == modeYAML {
		mode = modeYAML
	}
	err := e.switchTo(mode)
	for path, value := range linked {
		// A link must not set what the visitor would overlook.
		if hint, known := e.hints[path]; known && hint.Required && e.current.Kind == "" {
			e.values[path] = value
		}
	}
	return err
}

func (e *editor) switchTo(mode string) error {
	maps.DeleteFunc(e.values, func(name string, _ []string) bool { return name != generationField })
	if mode == modeForm && e.hasForm() {
		e.values.Set(modeField, modeForm)
		form.Encode(e.values, "metadata", reflect.ValueOf(e.draft.Metadata))
		form.Encode(e.values, "spec", reflect.ValueOf(e.draft.Spec).Elem())
		return nil
	}
	text, err := yamlOf(e.draft)
	e.values.Set(modeField, modeYAML)
	e.values.Set(manifestField, text)
	return err
}

func (e *editor) inYAML() bool { return e.values.Get(modeField) == modeYAML || !e.hasForm() }

// take puts what was posted in the draft, and returns what cannot be read.
func (e *editor) take() error {
	if e.inYAML() {
		return e.takeYAML()
	}
	if path, ok := strings.CutPrefix(e.do, "add:"); ok {
		form.AddRow(e.values, path)
		return nil
	}
	if path, ok := strings.CutPrefix(e.do, "remove:"); ok {
		form.RemoveRow(e.values, path)
		return nil
	}
	var problems resource.Problems
	form.Decode(e.values, "metadata", e.hints, reflect.ValueOf(&e.draft.Metadata).Elem(), &problems)
	form.Decode(e.values, "spec", e.hints, reflect.ValueOf(e.draft.Spec).Elem(), &problems)
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return nil
}

func (e *editor) takeYAML() error {
	resources, err := e.readManifest()
	if err != nil {
		return err
	}
	if len(resources) != 1 || resources[0].Kind != e.draft.Kind {
		return Invalid(manifestField, "must hold one %s; the page Apply YAML takes any resources", e.draft.Kind)
	}
	typed := resources[0]
	if e.current.Kind != "" {
		if typed.Metadata.ID != "" && typed.Key() != e.current.Key() {
			return Invalid(manifestField, "metadata.id must stay %s", e.current.Metadata.ID)
		}
		typed.Metadata.ID = e.current.Metadata.ID
	}
	e.draft = typed
	return nil
}

func (d *dialog) readManifest() ([]*resource.Resource, error) {
	return manifest.Read(d.API.Kinds, manifestField, strings.NewReader(d.values.Get(manifestField)))
}

func (d *dialog) describeManifest() {
	hint := form.Hint{Label: "Manifest", Control: form.Text, Help: "A secret that is left out keeps its value."}
	d.fields = []form.Field{{Path: manifestField, Hint: hint}}
	d.fill()
}

func (e *editor) describe() {
	if e.hasForm() {
		e.modes = []Button{
			{Text: "Form", Do: modeForm, Current: !e.inYAML()},
			{Text: "YAML", Do: modeYAML, Current: e.inYAML()},
		}
	}
	if e.inYAML() {
		e.describeManifest()
		return
	}
	metadata := form.Fields(reflect.TypeFor[resource.Metadata](), "metadata", e.hints, e.values)
	spec := form.Fields(reflect.TypeOf(e.draft.Spec).Elem(), "spec", e.hints, e.values)
	e.fields = slices.Concat(metadata[:1], spec, metadata[1:])
}

// applyManifest takes any number of resources, as `airlift apply` does.
func applyManifest(v *Visit) (Page, error) {
	d := v.newDialog("Apply YAML", KindPages{}, nil)
	d.blocks[0].Text = "Create or update any number of resources, all or none, as `airlift apply` does."
	d.describeManifest()
	if !d.wantsChange() {
		return d.page(reviewButton()), nil
	}
	resources, err := d.readManifest()
	if err == nil && len(resources) == 0 {
		err = Invalid(manifestField, "holds no resource")
	}
	if err != nil {
		d.refuse(err, nil)
		return d.page(reviewButton()), nil
	}
	return d.submit(v.API, resources...)
}
