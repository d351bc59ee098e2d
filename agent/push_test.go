package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/bundle"
)

func TestUnpackerGoesOnlyBeforeLargeLayers(t *testing.T) {
	layers := func(architecture string, sizes ...int64) (all []bundle.Layer) {
		for _, size := range sizes {
			all = append(all, bundle.Layer{Component: bundle.Component{Architecture: architecture, UnpackedSize: size}})
		}
		return all
	}
	with := &bundle.Bundle{Manifest: bundle.Manifest{Components: []bundle.Component{
		{Name: unpackerLayer, Version: "2", Architecture: "amd64"},
	}}}
	for name, c := range map[string]struct {
		bundle *bundle.Bundle
		layers []bundle.Layer
		found  bool
	}{
		"two that are large together": {with, layers("amd64", 20<<20, 5<<20), true},
		"a small one":                 {with, layers("amd64", 5<<20), false},
		"none":                        {with, nil, false},
		"another architecture":        {with, layers("arm64", 40<<20), false},
		"a bundle without it":         {runtimeBundle(t), layers("amd64", 40<<20), false},
	} {
		_, found := findUnpacker(c.bundle, c.layers)
		assert.Equal(t, c.found, found, name)
	}
}
