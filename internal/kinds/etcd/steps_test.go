package etcd

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/kinds/etcd/plan"
)

func TestEveryActionHasAnExecutor(t *testing.T) {
	assert.Equal(t, plan.Actions(), slices.Sorted(maps.Keys(executors())))
}
