package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

// notePrefix begins the lines that the command puts above the manifest, and takes out again.
const notePrefix = "#> "

func (a *App) newEdit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "edit KIND NAME|ID",
		Short:   "Change a resource in an editor",
		Example: Examples("airlift edit {service} kv --wait"),
		Long: `Change a resource in an editor: that of $VISUAL, or else of $EDITOR, or vi.

A change that is refused opens again with its errors. So does one to a resource
that someone else has changed meanwhile. Secrets are left out, and keep their
values.`,
	}
	waiting := a.WaitFlags(cmd)
	return a.ForTarget(cmd, 0, func(ctx context.Context, r *resource.Resource, _ []string) error {
		if a.Edit == nil {
			return errors.New("there is no editor here")
		}
		return waiting.Follow(ctx, func() ([]api.Result, error) { return a.editUntilAccepted(ctx, r) })
	})
}

func (a *App) editUntilAccepted(ctx context.Context, r *resource.Resource) ([]api.Result, error) {
	text, err := a.EditableText(ctx, r)
	if err != nil {
		return nil, err
	}
	var refusal error
	for {
		edited, err := a.Edit(ctx, editNotes(refusal)+text)
		edited = withoutNotes(edited)
		given := err == nil && edited != text && strings.TrimSpace(edited) != ""
		switch {
		case !given && refusal != nil:
			return nil, errors.Join(err, refusal, a.keepEdit(r, text))
		case !given:
			fmt.Fprintln(a.Stderr, "nothing was changed")
			return nil, err
		}
		text = edited
		var results []api.Result
		results, refusal = a.ApplyEdit(ctx, r.Metadata.ID, text)
		if refusal == nil {
			return results, nil
		}
	}
}

func editNotes(refusal error) string {
	notes := notePrefix + "Save and leave the editor to apply this. To cancel, leave it unchanged or empty.\n"
	if refusal == nil {
		return notes
	}
	for line := range strings.SplitSeq(refusal.Error(), "\n") {
		notes += notePrefix + "ERROR: " + Printable(line) + "\n"
	}
	return notes
}

func withoutNotes(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, notePrefix) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// keepEdit returns an error that says where the text is.
func (a *App) keepEdit(r *resource.Resource, text string) error {
	cache, err := a.Files.CacheDir()
	if err != nil {
		return err
	}
	path := filepath.Join(cache, "airlift", "edit-"+r.Key()+".yaml")
	if err := a.Files.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := a.WriteFile(path, 0o600, text); err != nil {
		return err
	}
	return fmt.Errorf("nothing was changed; your edit is in %s", path)
}

// EditableText returns the manifest to edit, and strips the resource to that.
func (a *App) EditableText(ctx context.Context, r *resource.Resource) (string, error) {
	a.Daemon.MakeEditable(ctx, r)
	var text strings.Builder
	err := manifest.WriteYAML(&text, r)
	return text.String(), err
}

// ApplyEdit applies an edited EditableText to the resource with the id, and prints the results.
func (a *App) ApplyEdit(ctx context.Context, id, text string) ([]api.Result, error) {
	resources, err := manifest.Read(a.Kinds.Kinds(), "the edit", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if len(resources) != 1 || resources[0].Key() != resource.Key(id) || resources[0].Metadata.Generation < 1 {
		return nil, fmt.Errorf("the edit must stay one resource, with the metadata.id %s and a metadata.generation", id)
	}
	edited := resources[0]
	results, err := a.Daemon.IfGeneration(edited.Metadata.Generation).Apply(ctx, edited)
	if client.HasStatus(err, http.StatusPreconditionFailed) {
		return nil, a.explainStaleEdit(ctx, edited)
	}
	for _, result := range results {
		a.PrintResult(result)
	}
	return results, err
}

func (a *App) explainStaleEdit(ctx context.Context, edited *resource.Resource) error {
	current, err := a.Daemon.Get(ctx, a.Kind(edited.Kind), edited.Metadata.ID)
	if err != nil {
		return err
	}
	return fmt.Errorf("%s was changed by %s since this edit began; begin again, or set metadata.generation to %d "+
		"to overwrite that", current, current.Status.LastChangeRequest.CreatedByUser.Name, current.Metadata.Generation)
}
