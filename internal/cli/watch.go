package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

const watchInterval = time.Second

// watcher prints each resource whose row has changed since it was last printed.
type watcher struct {
	*Listing
	selection Selection
	// shown is by id.
	shown map[string]watched
	// widths are those of each kind's columns so far.
	widths map[string][]int
}

type watched struct {
	*resource.Resource
	// row leaves out what changes with time alone.
	row string
}

func (l *Listing) watch(ctx context.Context, args []string) error {
	if err := l.refuseEndless("--watch", true); err != nil {
		return err
	}
	selection, err := l.Begin(args)
	if err != nil {
		return err
	}
	resources, err := l.Select(ctx, selection, *l.Folder, l.Labels)
	if err != nil {
		return err
	}
	w := &watcher{Listing: l, selection: selection, widths: map[string][]int{}}
	for away := false; ; {
		switch {
		case err == nil:
			err = w.show(ctx, resources)
			away = false
		case errors.Is(err, client.ErrUnreachable):
			away = l.noteAbsence(away)
			err = nil
		}
		if err != nil || !pause(ctx, watchInterval) {
			return err
		}
		resources, err = w.read(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // an interrupt is how a watch ends
		}
	}
}

// noteAbsence tells once of a daemon that has gone, while a command waits for it to return.
func (a *App) noteAbsence(told bool) bool {
	if !told {
		fmt.Fprintln(a.Stderr, "the daemon does not answer; trying again")
	}
	return true
}

// read follows a resource that was named by its id, and leaves it out once it is gone.
func (w *watcher) read(ctx context.Context) ([]*resource.Resource, error) {
	if len(w.selection.Named) == 0 {
		return w.Select(ctx, w.selection, *w.Folder, w.Labels)
	}
	var resources []*resource.Resource
	for _, id := range slices.Sorted(maps.Keys(w.shown)) {
		r, err := w.Daemon.Get(ctx, w.Kind(w.shown[id].Kind), id)
		if client.HasCode(err, api.CodeNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		resources = append(resources, r)
	}
	return resources, nil
}

func (w *watcher) show(ctx context.Context, resources []*resource.Resource) error {
	current := map[string]watched{}
	var changed []*resource.Resource
	for _, r := range resources {
		row := fmt.Sprint(r.Metadata.Generation)
		for _, column := range w.Kinds.Named(r.Kind).View.TableColumns(true) {
			if !column.Ages {
				row += "\t" + column.Value(r)
			}
		}
		current[r.Key()] = watched{r, row}
		if w.shown[r.Key()].row != row {
			changed = append(changed, r)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.shown)) {
		if gone := w.shown[id]; current[id].Resource == nil {
			fmt.Fprintln(w.Stderr, Printable(w.Title(gone.Kind, gone.Metadata.Name)), "is gone")
		}
	}
	w.shown = current
	if w.Output == "table" || w.Output == "wide" {
		w.writeRows(ctx, changed)
		return nil
	}
	for _, r := range changed {
		if err := w.writeDocument(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) writeDocument(ctx context.Context, r *resource.Resource) error {
	switch w.Output {
	case "json":
		return WriteJSON(w.Stdout, r)
	case "yaml":
		fmt.Fprintln(w.Stdout, "---")
		return manifest.WriteYAML(w.Stdout, r)
	}
	return w.Write(ctx, w.selection, []*resource.Resource{r})
}

// writeRows keeps later rows in line with earlier ones, as far as they fit. Each kind gets its headings once.
func (w *watcher) writeRows(ctx context.Context, resources []*resource.Resource) {
	for _, kind := range w.selection.Kinds {
		table := w.table(ctx, w.selection, kind.Name, resources)
		if len(table.Rows) == 0 {
			continue
		}
		rows := tableRows(table)
		widths := w.widths[kind.Name]
		if widths == nil {
			widths = make([]int, len(table.Headings))
			widths[1] = len(resource.UnableToReconcile)
			w.widths[kind.Name] = widths
		} else {
			rows = rows[1:]
		}
		for _, row := range rows {
			for i, c := range row {
				widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
			}
		}
		for _, row := range rows {
			fmt.Fprintln(w.Stdout, w.padded(row, widths))
		}
	}
}

func (w *watcher) padded(row []cell, widths []int) (line string) {
	last := len(row) - 1
	for i, c := range row[:last] {
		if c.text == "" {
			c.text = "-"
		}
		line += paint(w.Stdout, c.tone, fmt.Sprintf("%-*s   ", widths[i], Printable(c.text)))
	}
	return line + paint(w.Stdout, row[last].tone, Printable(row[last].text))
}
