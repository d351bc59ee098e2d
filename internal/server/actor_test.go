package server_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func TestRequestWithoutAnActorHasNoRights(t *testing.T) {
	f := newFixture(t)
	machineID := f.one("Machine", "vm-1").Key()
	for _, who := range []resource.Actor{{}, {Name: "admin"}, {ID: resource.NewID(), Name: "local"}} {
		folder, err := manifest.Read(kinds.All().Kinds(), "test", strings.NewReader("{kind: Folder, metadata: {name: f}}"))
		require.NoError(t, err)
		_, err = f.Admission.Submit(t.Context(), admission.Submission{Resources: folder, User: who})
		require.ErrorContains(t, err, "no policy lets you create it")
		_, err = f.Admission.Delete(t.Context(), admission.Deletion{Kind: "Machine", ID: machineID, User: who})
		require.ErrorContains(t, err, "no Machine has the id")
		_, _, err = f.Admission.Order(t.Context(), admission.Order{Kind: "Machine", ID: machineID, Verb: "pause", User: who})
		require.ErrorContains(t, err, "no Machine has the id")
	}
}

// The pool judges a claim by the actor of a stored request, which has only an id and a name.
func TestStoredActorsOfTheSocketAndTheDaemonKeepTheirRights(t *testing.T) {
	f := newFixture(t)
	for name, r := range map[string]*resource.Resource{
		"local":   f.one("Machine", "vm-1"),
		"airlift": f.one("User", "admin"),
	} {
		who := r.Status.LastChangeRequest.CreatedByUser
		require.Equal(t, resource.Actor{Name: name}, who)
		f.write(func(tx *store.Tx) error {
			rights, err := access.Of(tx, who)
			assert.True(t, rights.AllowEverywhere(access.Use), name)
			return err
		})
	}
}
