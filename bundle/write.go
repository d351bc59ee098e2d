package bundle

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
)

// Write writes a bundle of the layers and documents to w, signed with
// privateKey, a key from GenerateKey. Equal arguments give equal bytes.
func Write(w io.Writer, privateKey []byte, layers []Layer, documents ...Document) error {
	manifest := manifestFile{Manifest: Manifest{FormatVersion: formatVersion}}
	for _, d := range documents {
		manifest.Documents = append(manifest.Documents, d.listing())
	}
	for _, layer := range layers {
		if err := layer.Verify(); err != nil {
			return err
		}
		manifest.Components = append(manifest.Components, layer.Component)
	}
	if err := manifest.validate(); err != nil {
		return err
	}
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	signature, err := sign(text, privateKey)
	if err != nil {
		return err
	}

	archive := tar.NewWriter(w)
	if err := writeBytes(archive, manifestName, text); err != nil {
		return err
	}
	if err := writeBytes(archive, signatureName, signature); err != nil {
		return err
	}
	for i, listed := range manifest.Documents {
		if err := writeBytes(archive, listed.entryName(), documents[i].Content); err != nil {
			return err
		}
	}
	written := map[string]bool{}
	for _, layer := range layers {
		if written[layer.Digest] {
			continue
		}
		written[layer.Digest] = true
		if err := writeEntry(archive, layer.entryName(), 0o644, layer.Size, layer.Reader()); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeBytes(archive *tar.Writer, name string, content []byte) error {
	return writeEntry(archive, name, 0o644, int64(len(content)), bytes.NewReader(content))
}
