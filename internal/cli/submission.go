package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

// submissionFlags are those that apply and plan share.
type submissionFlags struct {
	files  *[]string
	folder string
	prune  bool
	labels []string
}

func addSubmissionFlags(cmd *cobra.Command) *submissionFlags {
	f := &submissionFlags{files: fileFlag(cmd)}
	cmd.Flags().StringVarP(&f.folder, "folder", "n", "", "the folder of each resource that names none, and that to prune")
	cmd.Flags().BoolVar(&f.prune, "prune", false, "also delete what the input leaves out, within --folder and --label")
	cmd.Flags().StringArrayVarP(&f.labels, "label", "l", nil, "with --prune, a label selector for what may be deleted")
	RequireFlags(cmd, "file")
	return f
}

func (a *App) loadSubmission(f *submissionFlags) (client.Submission, error) {
	var s client.Submission
	switch {
	case f.prune && f.folder == "" && len(f.labels) == 0:
		return s, errors.New("--prune needs --folder or --label, or it would delete all else")
	case f.prune:
		s.Prune = &api.Prune{Folder: f.folder, Selectors: f.labels}
	case len(f.labels) > 0:
		return s, errors.New("--label says what --prune may delete, and does nothing without it")
	}
	var err error
	s.Resources, err = a.loadManifests(*f.files)
	for _, r := range s.Resources {
		for _, part := range append([]*resource.Resource{r}, resource.ChildrenOf(r)...) {
			// A folder that names no other is at the top, and may be the very one.
			if part.Kind != resource.KindFolder {
				part.Metadata.FolderID = cmp.Or(part.Metadata.FolderID, f.folder)
			}
		}
	}
	return s, err
}

// confirmPrune asks if data would go, and then holds the submission to the deletions that it has asked about.
func (a *App) confirmPrune(ctx context.Context, s client.Submission) error {
	plans, err := a.Daemon.Plan(ctx, s)
	if err != nil {
		return err
	}
	s.Prune.Only = []string{}
	var targets []*resource.Resource
	for _, plan := range plans {
		if plan.Action != string(admission.Pruned) {
			continue
		}
		s.Prune.Only = append(s.Prune.Only, plan.ID)
		if !a.Kinds.Named(plan.Kind).MayHoldData() {
			continue
		}
		r, err := a.Daemon.Get(ctx, a.Kind(plan.Kind), plan.ID)
		if err != nil {
			return err
		}
		targets = append(targets, r)
	}
	if losses := a.lossesOf(targets); len(losses) > 0 {
		return a.Confirm(ctx, false, strings.Join(losses, "\n"), "prune")
	}
	return nil
}
