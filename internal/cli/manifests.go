package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

func fileFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("file", "f", nil, "a manifest, a directory of them, or - for stdin; may be repeated")
}

// loadManifests reads files, the manifests directly in directories, and "-" for stdin.
// Its error tells all that is wrong in all of them.
func (a *App) loadManifests(paths []string) ([]*resource.Resource, error) {
	var all []*resource.Resource
	var problems []error
	for _, path := range paths {
		files, err := a.manifestsAt(path)
		problems = append(problems, err)
		for _, file := range files {
			resources, err := a.readManifest(file)
			all = append(all, resources...)
			problems = append(problems, err)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no resources", strings.Join(paths, ", "))
	}
	return all, nil
}

func (a *App) manifestsAt(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := a.Files.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the name of the system call means nothing to the user
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := a.Files.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if isManifest(entry) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

func isManifest(entry fs.DirEntry) bool {
	if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
		return false
	}
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
}

func (a *App) readManifest(path string) ([]*resource.Resource, error) {
	if path == "-" {
		return manifest.Read(a.Kinds.Kinds(), "stdin", a.Stdin)
	}
	file, err := a.Files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Read(a.Kinds.Kinds(), path, file)
}
