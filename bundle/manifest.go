// Package bundle reads and writes Airlift's bundle: one tar file that holds a
// manifest, the manifest's minisign signature, documents, and layers named by digest.
package bundle

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	formatVersion = 1
	manifestName  = "manifest.json"
	signatureName = "manifest.json.minisig"
	digestPrefix  = "sha256:"
)

// Names and digests become paths on hosts, so they are restricted to a safe form.
var (
	namePattern   = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// Manifest is the signed catalogue of a bundle.
type Manifest struct {
	FormatVersion int         `json:"formatVersion"`
	Components    []Component `json:"components"`
}

// manifestFile is all of manifest.json.
type manifestFile struct {
	Manifest
	Documents []listing `json:"documents,omitempty"`
}

// Component describes one layer.
type Component struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Architecture is spelled as GOARCH is.
	Architecture string `json:"architecture"`
	// OSRelease, if set, is the only system that the layer is for:
	// the ID and VERSION_ID of os-release, as in debian-12.
	OSRelease string `json:"osRelease,omitempty"`
	// Default marks the version to use when none is asked for.
	Default bool `json:"default,omitempty"`
	// Digest is "sha256:" and the hash of the compressed layer.
	Digest       string `json:"digest"`
	Size         int64  `json:"size"`
	UnpackedSize int64  `json:"unpackedSize"`
}

// Versions lists the versions of the named component, in manifest order.
func (m Manifest) Versions(name string) []string {
	var versions []string
	for _, c := range m.Components {
		if c.Name == name && !slices.Contains(versions, c.Version) {
			versions = append(versions, c.Version)
		}
	}
	return versions
}

// DefaultVersion returns the version that is marked as the default, else the
// first one listed, else "".
func (m Manifest) DefaultVersion(name string) string {
	first := ""
	for _, c := range m.Components {
		switch {
		case c.Name != name:
		case c.Default:
			return c.Version
		case first == "":
			first = c.Version
		}
	}
	return first
}

func (m manifestFile) validate() error {
	seen := map[[4]string]bool{}
	for _, c := range m.Components {
		key := [4]string{c.Name, c.Version, c.Architecture, c.OSRelease}
		switch {
		case !namePattern.MatchString(c.Name):
			return fmt.Errorf("component name %q may hold only a-z, 0-9, - and _", c.Name)
		case c.Version == "" || c.Architecture == "":
			return fmt.Errorf("component %s needs a version and an architecture", c.Name)
		case !digestPattern.MatchString(c.Digest):
			return fmt.Errorf("component %s has the malformed digest %q", c.Name, c.Digest)
		case seen[key]:
			return fmt.Errorf("component %s %s (%s) is listed twice", c.Name, c.Version, c.Platform())
		}
		seen[key] = true
	}
	return validateListings(m.Documents)
}

func parseManifest(text []byte) (manifestFile, error) {
	// The version is read alone, since another format may give any other field a new type.
	var header struct {
		FormatVersion int `json:"formatVersion"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return manifestFile{}, fmt.Errorf("read %s: %w", manifestName, err)
	}
	if header.FormatVersion != formatVersion {
		return manifestFile{}, fmt.Errorf("the bundle has format version %d and this Airlift reads version %d; "+
			"use the Airlift that built it, or a later one", header.FormatVersion, formatVersion)
	}
	var m manifestFile
	if err := json.Unmarshal(text, &m); err != nil {
		return manifestFile{}, fmt.Errorf("read %s: %w", manifestName, err)
	}
	return m, m.validate()
}

// Platform names the architecture, and the OS release where that matters.
func (c Component) Platform() string { return strings.TrimSpace(c.OSRelease + " " + c.Architecture) }

func (c Component) entryName() string {
	return "layers/" + strings.TrimPrefix(c.Digest, digestPrefix) + ".tar.gz"
}
