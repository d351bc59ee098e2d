// Package image holds the recipes and version pins of what Airlift builds, so
// that its binaries work without a checkout.
package image

import "embed"

//go:embed bundle.yaml bundle.lock lab.yaml
var recipes embed.FS

// Recipes returns the recipe files.
func Recipes() embed.FS { return recipes }
