package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func TestIndexOfAddressesAgreesWithComparingAll(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	random := rand.New(rand.NewPCG(1, 2))
	scopes := []string{resource.DefaultFolderID, "other"}
	stored := map[string]*subnetSpec{}
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		for range 400 {
			address := netip.AddrFrom4([4]byte{200, 1, byte(random.IntN(8)), byte(random.IntN(256))})
			prefix := netip.PrefixFrom(address, 23+random.IntN(10)).Masked()
			spec := &subnetSpec{VpcID: scopes[random.IntN(2)], IPv4CIDR: prefix.String()}
			r := &resource.Resource{Kind: subnetKind, Metadata: resource.Metadata{ID: fmt.Sprint(random.IntN(60))}, Spec: spec}
			var want, got []string
			for id, other := range stored {
				if id != r.Key() && other.VpcID == spec.VpcID && other.Range().Overlaps(prefix) {
					want = append(want, id)
				}
			}
			found, err := tx.Overlapping(r)
			require.NoError(t, err)
			for _, other := range found {
				got = append(got, other.Key())
			}
			require.ElementsMatch(t, want, got, prefix)
			if len(want) == 0 {
				stored[r.Key()] = spec
				require.NoError(t, tx.Put(r, resource.Actor{}))
			}
		}
		return nil
	}))
}

func TestPruneKeepsWhatIsStillNeeded(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	requests := map[string]string{}
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) (err error) {
		for id, spec := range map[string]resource.Spec{
			"fine":   &clusterSpec{},
			"failed": &clusterSpec{},
			"gone":   &clusterSpec{},
			"folder": &resource.PlainSpec{},
			"busy":   &clusterSpec{},
		} {
			r := &resource.Resource{Kind: clusterKind, Metadata: resource.Metadata{ID: id}, Spec: spec}
			if id == "folder" {
				r.Kind = resource.KindFolder
			}
			for _, name := range []string{"first", "last"} {
				err = errors.Join(err, tx.Put(r, resource.Actor{}), tx.AddEvents(id, resource.Event{Time: Now()}))
				requests[id+" "+name] = r.Status.LastChangeRequest.ID
			}
			r.Status.State = resource.Reconciled
			switch id {
			case "failed":
				r.Status.State = resource.UnableToReconcile
				fallthrough
			case "fine":
				err = errors.Join(err, tx.AdvanceRequests(id, r.Status.State, ""), tx.SetStatus(r))
			case "gone", "folder":
				err = errors.Join(err, tx.Remove(id))
			}
		}
		for n := range 3 { // more than one batch
			err = errors.Join(err, tx.AddEvents(fmt.Sprint("chatty", n), make([]resource.Event, EventsKept)...))
		}
		return err
	}))
	left := func(before time.Time) (kept []string) {
		require.NoError(t, s.Prune(t.Context(), before))
		require.NoError(t, s.Read(t.Context(), func(tx *Tx) error {
			for name, id := range requests {
				var count int
				require.NoError(t, tx.row("SELECT COUNT(*) FROM requests WHERE id = $1", id).Scan(&count))
				if count > 0 {
					kept = append(kept, name)
				}
			}
			histories, err := collect(tx, scanText, "SELECT DISTINCT resource_id FROM events")
			kept = append(kept, histories...)
			return err
		}))
		return kept
	}
	assert.Len(t, left(time.Now().Add(-time.Hour)), 15)
	assert.ElementsMatch(t, []string{"fine last", "failed last", "gone last", "busy first", "busy last", "failed", "busy"},
		left(time.Now().Add(time.Hour)))
}

func TestAnyBytesCanBeStoredAndLookedUp(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	const binary = "a\x00\xffz"
	require.NoError(t,
		s.Write(t.Context(), func(tx *Tx) error { return tx.AddEvents("id", resource.Event{Output: binary}) }))
	events, err := Fetch(t.Context(), s, func(tx *Tx) ([]resource.Event, error) { return tx.Events("id", 0) })
	require.NoError(t, err)
	assert.Equal(t, "a\uFFFD\uFFFDz", events[0].Output)
	_, err = get(t, s, binary)
	assert.ErrorIs(t, err, ErrNotFound)
}
