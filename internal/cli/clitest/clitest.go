// Package clitest runs client commands in a test's own process, with files in memory and no connection:
//
//	out := clitest.Shell{Kinds: kinds, Daemon: handler}.Run(ctx, "get", "vpc")
package clitest

import (
	"context"
	"net/http"
	"strings"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/registry"
)

// Shell is the place where a command runs. Only Kinds and Daemon are needed.
type Shell struct {
	Kinds  registry.Descriptors
	Daemon http.Handler
	// More adds commands to the generic ones.
	More []cli.Commands
	// Files receives the files that a command writes.
	Files     Files
	Variables map[string]string
	Stdin     string
	// Interactive makes Stdin a terminal, at which Secret is typed when one is asked for.
	Interactive bool
	Secret      string
	// Terminal makes Stdout one.
	Terminal bool
	// Editor stands for the person who changes a text.
	Editor func(text string) string
}

// Output is what a command has left.
type Output struct {
	Stdout string
	Stderr string
	Status int
}

// Run runs one command line, without the program's name.
func (s Shell) Run(ctx context.Context, args ...string) Output {
	if s.Files == nil {
		s.Files = Files{}
	}
	var stdout, stderr strings.Builder
	env := cli.Env{
		Stdin:            strings.NewReader(s.Stdin),
		Stdout:           &stdout,
		Stderr:           &stderr,
		Interactive:      s.Interactive,
		ReadSecret:       func() (string, error) { return s.Secret, nil },
		StdoutIsTerminal: s.Terminal,
		Edit:             func(_ context.Context, text string) (string, error) { return s.Editor(text), nil },
		Getenv:           func(name string) string { return s.Variables[name] },
		Files:            s.Files,
		Transport:        client.InProcess(s.Daemon),
	}
	status := cli.Program{Kinds: s.Kinds, More: s.More}.Run(ctx, env, args...)
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}
