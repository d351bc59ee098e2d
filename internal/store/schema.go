package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// upgradeSchema runs the migrations. They are written once, for SQLite, and translated for another dialect.
func upgradeSchema(
	ctx context.Context,
	db *sql.DB,
	dialect goose.Dialect,
	translation *strings.Replacer,
	options ...goose.ProviderOption,
) error {
	entries, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	files := fstest.MapFS{}
	for _, entry := range entries {
		text, err := migrations.ReadFile("migrations/" + entry.Name())
		if err != nil {
			return err
		}
		files[entry.Name()] = &fstest.MapFile{Data: []byte(translation.Replace(string(text)))}
	}
	provider, err := goose.NewProvider(dialect, db, files, options...)
	if err != nil {
		return err
	}
	// This takes the provider's lock, without which two daemons could both create the table of versions.
	current, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if known := int64(len(entries)); current > known {
		return fmt.Errorf(
			"the store has schema version %d and this Airlift knows only %d; run the later Airlift that wrote it",
			current, known)
	}
	_, err = provider.Up(ctx)
	return err
}
