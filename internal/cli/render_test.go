package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/view"
)

func TestPageIsAlignedAndItsTextStaysText(t *testing.T) {
	page := view.Page{
		Title:  "title\a",
		Fields: []view.Field{{Name: "state", Value: "two\nlines"}, {Name: "id", Value: "a\tb"}},
		Sections: []view.Section{
			{Title: "Hosts\r", Table: view.Table{Headings: []string{"NAME", "ROLE"}, Rows: [][]string{{"", "\x1b[2J"}}}},
			{Title: "Steps", Steps: []string{"stop", "start"}},
			{Title: "Output", Output: "failed:\n\tno space\r"},
		},
	}
	var out strings.Builder
	require.NoError(t, writePage(&out, page))
	assert.Equal(t, `title\a
  state   two\nlines
  id      a\tb

Hosts\r
  NAME   ROLE
  -      \x1b[2J

Steps
  1.   stop
  2.   start

Output
  failed:
      no space\r
`, out.String())
}
