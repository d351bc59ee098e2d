package agent

import (
	"bytes"
	"embed"
	"io/fs"
	"path"
	"testing/fstest"

	"airlift.example/airlift/bundle"
)

const contentLayer = "playbooks"

// The two scripts let a service on the host take the host's lock.
//
//go:embed ansible_collections relay.py scripts/base.sh scripts/fence.sh
var support embed.FS

// Content is a set of playbooks and roles, packed as a layer together with the
// airlift.host collection. What a role manages through that collection's
// actions enters the receipt, and is removed once no run asks for it.
type Content struct {
	layer bundle.Layer
}

// NewContent packs the two trees. Roles may be nil.
func NewContent(playbooks, roles fs.FS) (*Content, error) {
	tree := fstest.MapFS{}
	for dir, source := range map[string]fs.FS{".": support, "playbooks": playbooks, "roles": roles} {
		if source == nil {
			continue
		}
		err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(source, name)
			tree[path.Join(dir, name)] = &fstest.MapFile{Data: data}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var packed bytes.Buffer
	component, err := bundle.Pack(&packed, bundle.Component{Name: contentLayer}, tree)
	if err != nil {
		return nil, err
	}
	return &Content{bundle.Layer{Component: component, Data: bytes.NewReader(packed.Bytes())}}, nil
}
