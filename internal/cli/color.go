package cli

import (
	"io"

	"airlift.example/airlift/internal/view"
)

// colorWriter is a stream that shows colours.
type colorWriter struct{ io.Writer }

func withColors(env Env) Env {
	if env.Getenv("NO_COLOR") != "" || env.Getenv("TERM") == "dumb" {
		return env
	}
	if env.StdoutIsTerminal {
		env.Stdout = colorWriter{env.Stdout}
	}
	if env.ScreenSize != nil {
		env.Stderr = colorWriter{env.Stderr}
	}
	return env
}

// heading is a tone of the terminal's alone.
const heading view.Tone = "heading"

// paint colours a text if the stream shows that. It then adds as many bytes for each tone, so columns stay aligned.
func paint(w io.Writer, tone view.Tone, text string) string {
	if _, colored := w.(colorWriter); !colored {
		return text
	}
	code := "39"
	switch tone {
	case view.Good:
		code = "32"
	case view.Busy:
		code = "36"
	case view.Wary:
		code = "33"
	case view.Bad:
		code = "31"
	case heading:
		code = "01"
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
