package test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// manualPage holds the shell blocks of a page of docs/, by heading.
type manualPage struct {
	blocks map[string][]string
	read   map[string]bool
}

func readManualPage(t *testing.T, name string) *manualPage {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	require.NoError(t, err)
	page := &manualPage{blocks: map[string][]string{}, read: map[string]bool{}}
	fenced := regexp.MustCompile("(?s)```sh\n(.*?)```")
	for section := range strings.SplitSeq(string(text), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range fenced.FindAllStringSubmatch(section, -1) {
			page.blocks[heading] = append(page.blocks[heading], match[1])
		}
	}
	return page
}

func (p *manualPage) block(t *testing.T, heading string, n int) string {
	t.Helper()
	require.Greater(t, len(p.blocks[heading]), n, "commands under %q", heading)
	p.read[fmt.Sprint(heading, n)] = true
	return p.blocks[heading][n]
}

func (p *manualPage) unread() (blocks []string) {
	for heading, all := range p.blocks {
		for n, block := range all {
			if !p.read[fmt.Sprint(heading, n)] {
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}
