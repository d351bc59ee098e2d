package store

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWriteCompetesWithOnlyOneOfLowPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, err := Open(t.Context(), Config{Dir: dir, KeyFile: filepath.Join(dir, "key"), Kinds: testKinds()})
		require.NoError(t, err)
		var writers sync.WaitGroup
		free := make(chan struct{})
		written := 0
		write := func(ctx context.Context) {
			writers.Go(func() {
				assert.NoError(t, s.Write(ctx, func(*Tx) error {
					<-free
					written++
					return nil
				}))
			})
			synctest.Wait()
		}
		for range 50 {
			write(LowPriority(t.Context()))
		}
		assert.EqualValues(t, 1, s.writer.Stats().WaitCount)
		write(t.Context())
		assert.EqualValues(t, 2, s.writer.Stats().WaitCount)

		close(free)
		writers.Wait()
		assert.Equal(t, 51, written)
		require.NoError(t, s.Close())
	})
}
