package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
)

func showTwice(size func() (int, int)) string {
	var out strings.Builder
	app := &App{
		Env:   Env{Stderr: &out, ScreenSize: size, Getenv: func(string) string { return "" }},
		Kinds: registry.Descriptors{{Kind: resource.Kind{Name: "Cache", Segment: "cache"}}},
	}
	p := app.newProgress([]api.Result{{Kind: "Cache", Name: "kv", Accepted: api.Accepted{ResourceID: "ID"}}})
	p.show([]resource.Event{
		{ResourceID: "id", Message: "preparing"},
		{ResourceID: "another", Message: "not followed"},
		{ResourceID: "id", Host: "vm-2", Message: "a task with a rather long name"},
		{ResourceID: "id", Host: "vm-1", Message: "\x1b[2J"},
	})
	p.show([]resource.Event{{ResourceID: "id", Host: "vm-2", Type: resource.EventDone, Message: "prepared"}})
	return regexp.MustCompile(` *\d+\.\ds  `).ReplaceAllString(out.String(), "")
}

func TestProgressInAPipeIsPlainLines(t *testing.T) {
	assert.Equal(t, `cache/kv: preparing
cache/kv vm-2: a task with a rather long name
cache/kv vm-1: \x1b[2J
cache/kv vm-2: prepared
`, showTwice(nil))
}

func TestProgressOnATerminalRedrawsOneLinePerHost(t *testing.T) {
	assert.Equal(t, `cache/kv: preparing
     ..  vm-1  \x1b[2J
     ..  vm-2  a task with a 
`+"\x1b[2A\x1b[J"+`     ..  vm-1  \x1b[2J
     ok  vm-2  prepared
`, showTwice(func() (int, int) { return 30, 24 }))
}
