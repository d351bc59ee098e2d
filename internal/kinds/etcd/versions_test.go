package etcd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResolveVersion(t *testing.T) {
	offered := []string{"3.6.9", "3.6.17", "3.7.4", "3.60.1"}
	for wanted, release := range map[string]string{
		"3.6": "3.6.17", "3.6.9": "3.6.9", "v3.7.4": "3.7.4", "3": "", "3.6.1": "", "3.5": "", "latest": "",
	} {
		got, err := resolveVersion(wanted, offered)
		assert.Equal(t, release, got, wanted)
		assert.Equal(t, release == "", err != nil, wanted)
	}
}

func TestUpgradePaths(t *testing.T) {
	for path, refusal := range map[[2]string]string{
		{"3.6.17", "3.7.4"}: "", {"3.6.11", "3.7.0"}: "", {"3.6.17", "3.6.2"}: "",
		{"3.6.9", "3.7.4"}:  "upgrade to 3.6.11 or later first",
		{"3.5.33", "3.7.4"}: "cannot skip", {"3.7.4", "3.6.17"}: "cannot go back",
	} {
		if err := checkUpgrade(path[0], path[1]); refusal == "" {
			require.NoError(t, err, path)
		} else {
			require.ErrorContains(t, err, refusal, path)
		}
	}
}
