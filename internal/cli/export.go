package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/schema"
)

func (a *App) newAudit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Print who asked for each change or secret, and the outcome, as lines of JSON",
		Example: Examples("airlift audit --after 1200"),
		Args:    Arguments(0, 0),
	}
	after := cmd.Flags().Int64("after", 0, "begin past this sequence number")
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		lines := json.NewEncoder(a.Stdout)
		cursor := *after
		for {
			page, err := a.Daemon.AuditLog(ctx, cursor)
			if err != nil || len(page.Entries) == 0 {
				return err
			}
			for _, entry := range page.Entries {
				if err := lines.Encode(entry); err != nil {
					return err
				}
			}
			cursor = page.Cursor
		}
	})
}

func (a *App) newSchema() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of manifests, for an editor",
		Example: Examples("airlift schema >airlift.schema.json"),
		Args:    Arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			described, err := schema.Manifest(a.Kinds.Kinds())
			if err != nil {
				return err
			}
			return WriteJSON(a.Stdout, described)
		},
	}
}
