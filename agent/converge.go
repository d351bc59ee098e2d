package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"airlift.example/airlift/bundle"
)

// Run is one playbook run, with all that it needs.
type Run struct {
	Bundle *bundle.Bundle
	// Layers are pushed beside the Ansible runtime and nft, which always are.
	Layers  []LayerRef
	Content *Content
	// Playbook is a file name in Content's playbooks. Its one host is localhost.
	Playbook string
	// Vars must encode as JSON. They may hold secrets, and no string in them is
	// ever read as a template.
	Vars map[string]any
	// Report, if set, is called with the progress, one event at a time.
	Report func(Event)
}

// Inputs is a digest of all that decides the run's result. A host whose
// Inspection has the same Inputs and no Drift needs no run.
func (r Run) Inputs() (string, error) {
	if r.Bundle == nil || r.Content == nil || r.Playbook == "" {
		return "", errors.New("a Run needs a Bundle, Content and a Playbook")
	}
	digests := []string{r.Content.layer.Digest}
	for _, ref := range withRuntime(r.Layers) {
		if ref.Version == "" {
			ref.Version = r.Bundle.DefaultVersion(ref.Name)
		}
		for _, c := range r.Bundle.Components {
			if c.Name == ref.Name && c.Version == ref.Version {
				digests = append(digests, c.Digest)
			}
		}
	}
	slices.Sort(digests)
	text, err := json.Marshal([]any{r.Playbook, r.Vars, r.Layers, digests})
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// Converge marks the host as owner's, pushes the layers that it lacks and runs
// the playbook. After a success it removes the layers, files, units and rules
// that only earlier runs asked for, and leaves a receipt. It waits for any run
// that is still going on the host. A failed playbook gives a *TaskError.
//
// Call Preflight first: Converge does not.
func (h *Host) Converge(ctx context.Context, owner Owner, run Run) error {
	inputs, err := run.Inputs()
	if err != nil {
		return err
	}
	if run.Report == nil {
		run.Report = func(Event) {}
	}
	vars, err := encodeVars(run.Vars)
	if err != nil {
		return err
	}
	layers, err := h.findLayers(ctx, run.Bundle, withRuntime(run.Layers))
	if err != nil {
		return err
	}
	// Services run from these, so every inspection checks them.
	isRuntime := func(l bundle.Layer) bool { return l.Name == runtimeLayer }
	serviceLayers := slices.DeleteFunc(slices.Clone(layers), isRuntime)
	layers = append(layers, run.Content.layer)
	if err := h.push(ctx, owner, "claim_for_run", run.Bundle, layers, run.Report); err != nil {
		return err
	}

	before := newScript("fence", "layers", "measure", "remove", "play").
		call("claim_for_run", owner.words()...).
		call("begin_run", vars).
		call("switch_layers", links(layers)...)
	after := script("").
		call("prune", runDir+"/managed").
		call("keep_only_layers", links(layers)...).
		call("write_receipt", append([]string{inputs}, links(serviceLayers)...)...)
	return h.play(ctx, owner, run, before, after)
}

// Release removes all that runs have put on the host, data included, and then
// the owner mark. A directory that was there before stays, with what it held.
// It runs no playbook, and needs the bundle only if the host's
// copy of nft or of the runtime is gone. A host without a mark is left alone, and so is one with
// another owner, which gives ErrOtherOwner.
func (h *Host) Release(ctx context.Context, owner Owner, b *bundle.Bundle) error {
	return h.ReleaseWith(ctx, owner, b, nil)
}

// ReleaseWith is Release, but first replaces scripts that airlift.host.script has
// run on the host, so that a corrected undo also serves hosts that were set up
// earlier. The map gives each script's text by its path on the host. A script
// that never ran there is left out.
func (h *Host) ReleaseWith(ctx context.Context, owner Owner, b *bundle.Bundle, scripts map[string]string) error {
	begin := newScript("fence", "layers", "remove").call("fence", owner.words()...)
	for path, text := range scripts {
		begin = begin.call("update_script", path, text)
	}
	_, err := h.change(ctx, owner, nil, begin.call("release"))
	if refusal(err) != "tools" {
		return err
	}
	if b == nil {
		return errors.New("the host's copy of nft or of the runtime is damaged, so its release needs the bundle")
	}
	tools, err := h.findLayers(ctx, b, withRuntime(nil))
	if err != nil {
		return err
	}
	if err := h.push(ctx, owner, "claim_for_run", b, tools, func(Event) {}); err != nil {
		return err
	}
	_, err = h.change(ctx, owner, nil, begin.call("switch_layers", links(tools)...).call("release"))
	return err
}
