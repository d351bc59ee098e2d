package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// progress shows events: in a pipe as plain lines, and on a terminal with one
// line for each host, below the steps, that is redrawn as the host gets on.
type progress struct {
	out   io.Writer
	start time.Time
	// titles names the resources that are followed, by id.
	titles map[string]string
	// size returns the terminal's, and is nil in a pipe.
	size func() (width, height int)

	hosts []resource.Event
	drawn int
}

func (a *App) newProgress(requests []api.Result) *progress {
	p := &progress{out: a.Stderr, start: time.Now(), titles: map[string]string{}}
	for _, request := range requests {
		p.titles[resource.Key(request.ResourceID)] = a.Title(request.Kind, request.Name)
	}
	if a.Getenv("TERM") != "dumb" {
		p.size = a.ScreenSize
	}
	return p
}

func (p *progress) show(events []resource.Event) {
	var text strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&text, "\x1b[%dA\x1b[J", p.drawn)
	}
	for _, e := range events {
		switch {
		case p.titles[e.ResourceID] == "" || e.Type == string(agent.EventChanged):
		case p.size != nil && e.Host != "":
			p.track(e)
			if e.Type == resource.EventFailed || e.Type == resource.EventDrift {
				text.WriteString(p.line(e))
			}
		default:
			text.WriteString(p.line(e))
		}
	}
	if p.size != nil {
		p.drawHosts(&text)
	}
	fmt.Fprint(p.out, text.String())
}

func (p *progress) line(e resource.Event) string {
	subject := strings.TrimSpace(p.titles[e.ResourceID] + " " + e.Host)
	message := paint(p.out, view.ToneOf(e.Type), Printable(e.Message))
	return fmt.Sprintf("%6.1fs  %s: %s\n", time.Since(p.start).Seconds(), Printable(subject), message)
}

func (p *progress) track(e resource.Event) {
	i, found := slices.BinarySearchFunc(p.hosts, e.Host, func(known resource.Event, host string) int {
		return strings.Compare(known.Host, host)
	})
	if found {
		p.hosts[i] = e
	} else {
		p.hosts = slices.Insert(p.hosts, i, e)
	}
}

// drawHosts stays within the screen, since a line that wraps or scrolls away cannot be redrawn.
func (p *progress) drawHosts(text *strings.Builder) {
	width, height := p.size()
	if width <= 1 || height <= 1 {
		width, height = 80, 24
	}
	hosts := p.hosts[:min(len(p.hosts), height-1)]
	nameWidth := 0
	for _, e := range hosts {
		nameWidth = max(nameWidth, len(e.Host))
	}
	for _, e := range hosts {
		state := ".."
		switch e.Type {
		case resource.EventDone:
			state = "ok"
		case resource.EventFailed:
			state = "!!"
		}
		line := fmt.Sprintf("     %s  %-*s  %s", state, nameWidth, e.Host, e.Message)
		fmt.Fprintf(text, "%.*s\n", width-1, Printable(line))
	}
	p.drawn = len(hosts)
}
