package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
)

func TestIndexOfLabels(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	defer func() { assert.NoError(t, s.Close()) }()
	ids := map[string]string{"a": resource.NewID(), "b": resource.NewID(), "c": resource.NewID()}
	label := func(name string, labels map[string]string) {
		metadata := resource.Metadata{ID: ids[name], Name: name, Labels: labels}
		r := &resource.Resource{Kind: clusterKind, Metadata: metadata, Spec: &clusterSpec{}}
		require.NoError(t, s.Write(t.Context(), func(tx *Tx) error { return tx.Put(r, resource.Actor{}) }))
	}
	label("a", map[string]string{"env": "test", "gone": "soon"})
	label("a", map[string]string{"env": "prod", "rack": "1"})
	label("b", map[string]string{"env": "prod", "odd": "\x00 é"})
	label("c", map[string]string{"env": "test", "rack": ""})

	check := func() {
		for text, want := range map[string][]string{
			"env=prod": {"a", "b"}, "rack,env=prod": {"a"}, "env=p*": {"a", "b", "c"}, "rack=": {"c"}, "gone": nil,
			"env!=prod": {"a", "b", "c"}, "odd=\x00 é": {"b"}, "env=prod,env=test": nil,
		} {
			labels, err := selector.Parse(text)
			require.NoError(t, err)
			var paged, searched []string
			require.NoError(t, s.Read(t.Context(), func(tx *Tx) error {
				page, err := tx.PageByLabels(clusterKind, labels, "", 10)
				require.NoError(t, err)
				for _, r := range page {
					paged = append(paged, r.Metadata.Name)
				}
				matches, err := tx.Search(Query{Kind: clusterKind, Labels: labels})
				for _, m := range matches {
					searched = append(searched, m.Metadata.Name)
				}
				return err
			}))
			assert.ElementsMatch(t, want, paged, text)
			assert.Equal(t, want, searched, text)
		}
	}
	check()

	// This is how the migration leaves an earlier store.
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		require.NoError(t, tx.exec("DELETE FROM labels"))
		return tx.exec("UPDATE installation SET labels_indexed = FALSE")
	}))
	require.NoError(t, s.Close())
	s = mustOpen(t, dir)
	check()
}
