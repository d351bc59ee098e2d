package bundlebuild

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/image"
)

const recipeFormat = 1

// Recipe lists the components of a bundle and where each comes from.
type Recipe struct {
	FormatVersion int         `yaml:"formatVersion"`
	Components    []component `yaml:"components"`
}

type component struct {
	Name       string            `yaml:"name"`
	Version    string            `yaml:"version"`
	Default    bool              `yaml:"default"`
	Go         *goSource         `yaml:"go"`
	Debian     *debianSource     `yaml:"debian"`
	Repository *repositorySource `yaml:"repository"`
}

// LoadRecipe reads the recipe at path, or the built-in one if path is empty.
func LoadRecipe(path string) (Recipe, error) {
	read := os.ReadFile
	if path == "" {
		read, path = image.Recipes().ReadFile, "bundle.yaml"
	}
	text, err := read(path)
	if err != nil {
		return Recipe{}, err
	}
	var recipe Recipe
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err = decoder.Decode(&recipe); err == nil {
		err = recipe.validate()
	}
	if err != nil {
		return Recipe{}, fmt.Errorf("recipe %s: %w", path, err)
	}
	return recipe, nil
}

func (r Recipe) validate() error {
	if r.FormatVersion != recipeFormat {
		return fmt.Errorf("formatVersion is %d; this Airlift reads %d", r.FormatVersion, recipeFormat)
	}
	if len(r.Components) == 0 {
		return errors.New("it lists no components")
	}
	for i, c := range r.Components {
		switch {
		case c.Name == "" || c.Version == "":
			return fmt.Errorf("components[%d] needs a name and a version", i)
		case len(slices.DeleteFunc([]bool{c.Go != nil, c.Debian != nil, c.Repository != nil}, func(set bool) bool { return !set })) != 1:
			return fmt.Errorf("component %s needs exactly one of go, debian and repository", c.Name)
		case c.Repository != nil && (c.Repository.OSRelease == "" || len(c.Repository.Packages) == 0):
			return fmt.Errorf("component %s needs repository.osRelease and repository.packages", c.Name)
		case c.Debian != nil && len(c.Debian.VersionCommand) == 0:
			return fmt.Errorf("component %s needs debian.versionCommand", c.Name)
		}
	}
	return nil
}
