package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/schema"
)

func (a *app) newAudit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print who asked for each change or secret, and the outcome, as lines of JSON",
		Args:  arguments(0, 0),
	}
	after := cmd.Flags().Int64("after", 0, "begin past this sequence number")
	cmd.RunE = a.withClient(func(cmd *cobra.Command, daemon *client.Client, _ []string) error {
		lines := json.NewEncoder(cmd.OutOrStdout())
		for cursor := *after; ; {
			page, err := daemon.AuditLog(cmd.Context(), cursor)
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
	return cmd
}

func newSchema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of manifests, for an editor", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			described, err := schema.Manifest(knownKinds())
			if err != nil {
				return err
			}
			return writeJSON(cmd.OutOrStdout(), described)
		},
	}
}
