package plan

import (
	"go/build"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryActionIsDescribed(t *testing.T) {
	for action, row := range table() {
		assert.Regexp(t, `^[a-z]+([A-Z][A-Za-z]+)*$`, action)
		assert.NotEmpty(t, row.text, action)
		assert.True(t, row.memberEffect != nil || row.clusterEffect != nil, "%s has no expected effect", action)
	}
}

func TestPlannerImportsNoIO(t *testing.T) {
	self, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	pure := []string{
		"cmp", "errors", "fmt", "maps", "slices", "strings", "sync", "airlift.example/airlift/internal/condition",
	}
	assert.Subset(t, pure, self.Imports)
}
