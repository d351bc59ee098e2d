package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/cli/clitest"
	"airlift.example/airlift/internal/kinds"
)

func TestEveryHelpPageHasExamplesThatParse(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		assert.NotContains(t, cmd.Example, "{service}")
		for line := range strings.Lines(cmd.Example) {
			// The rest is a part of a shell's syntax.
			plain := strings.HasPrefix(line, "  airlift ") && !strings.ContainsAny(line, `"'|>\#`)
			if !plain {
				continue
			}
			meant, args, err := program().Commands().Find(strings.Fields(line)[1:])
			require.NoError(t, err, line)
			require.NoError(t, meant.ParseFlags(args), line)
			assert.NoError(t, meant.ValidateArgs(meant.Flags().Args()), line)
			assert.NoError(t, meant.ValidateRequiredFlags(), line)
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(program().Commands())
}

func TestSuggestionIsIndentedWithSpaces(t *testing.T) {
	out := clitest.Shell{Kinds: kinds.All()}.Run(t.Context(), "aply")
	assert.Contains(t, out.Stderr, "airlift:   apply\n")
	assert.NotContains(t, out.Stderr, `\t`)
}

func TestNoFlagTakesAWordOfItsHelpForItsType(t *testing.T) {
	restore, _, err := program().Commands().Find([]string{"etcd", "restore"})
	require.NoError(t, err)
	assert.Contains(t, restore.UsageString(), "--from string ")
}
