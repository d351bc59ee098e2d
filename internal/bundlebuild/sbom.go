package bundlebuild

import (
	"bytes"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// part is third-party software that a layer holds, whole or in part.
type part struct {
	Name, Version string
	// URL is its package URL.
	URL    string
	Digest string
	// Licenses holds the names that it declares, if it does so in a form that a program can read.
	Licenses []string
	Notices  []notice
}

// sbomOf lists the layers, each of which depends on its parts. It has no time
// and no serial number, which would make equal builds differ.
func sbomOf(layers []builtLayer) ([]byte, error) {
	const root = "airlift-bundle"
	var components []cdx.Component
	var dependencies []cdx.Dependency
	var layerRefs []string
	listed := map[string]bool{}
	for _, layer := range layers {
		words := append([]string{"layer", layer.Name, layer.Version}, strings.Fields(layer.Platform())...)
		ref := strings.Join(words, "/")
		layerRefs = append(layerRefs, ref)
		components = append(components, cdx.Component{
			BOMRef:     ref,
			Type:       cdx.ComponentTypeApplication,
			Name:       layer.Name,
			Version:    layer.Version,
			Hashes:     hashes(layer.Digest),
			Properties: &[]cdx.Property{{Name: "airlift:platform", Value: layer.Platform()}},
		})
		partRefs := []string{}
		for _, p := range layer.Parts {
			partRefs = append(partRefs, p.URL)
			if !listed[p.URL] {
				listed[p.URL] = true
				components = append(components, p.component())
			}
		}
		dependencies = append(dependencies, cdx.Dependency{Ref: ref, Dependencies: &partRefs})
	}
	dependencies = append(dependencies, cdx.Dependency{Ref: root, Dependencies: &layerRefs})

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{BOMRef: root, Type: cdx.ComponentTypeApplication, Name: root}}
	bom.Components = &components
	bom.Dependencies = &dependencies
	var out bytes.Buffer
	encoder := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false)
	err := encoder.EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

func (p part) component() cdx.Component {
	c := cdx.Component{BOMRef: p.URL, Type: cdx.ComponentTypeLibrary, Name: p.Name, Version: p.Version, PackageURL: p.URL}
	if strings.HasPrefix(p.Digest, sha256Prefix) {
		c.Hashes = hashes(p.Digest)
	} else if p.Digest != "" {
		// A module's digest is not the hash of a single file.
		c.Properties = &[]cdx.Property{{Name: "airlift:go-sum", Value: p.Digest}}
	}
	var licenses cdx.Licenses
	for _, name := range p.Licenses {
		licenses = append(licenses, cdx.LicenseChoice{License: &cdx.License{Name: name}})
	}
	if len(licenses) > 0 {
		c.Licenses = &licenses
	}
	return c
}

func hashes(digest string) *[]cdx.Hash {
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: strings.TrimPrefix(digest, sha256Prefix)}}
}
