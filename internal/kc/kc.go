// Package kc serves the protocol of kc, a thin client that sends its command line and prints what comes back.
//
// The commands are those of package cli, with a few in kc's own dialect. They run in the daemon, but reach it only
// through its API and with the caller's token. Their files are the caller's, by way of the protocol.
package kc

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/schema"
	"airlift.example/airlift/internal/server"
)

const (
	// kc gives up on a reply after a minute, and then sends its request again.
	commandTimeout = 55 * time.Second
	patience       = 45 * time.Second
	maxArguments   = 1000
)

const help = `kc works with the resources of an Airlift daemon; "kc api-resources" lists their kinds.

The commands run in the daemon, with the rights of your token. Times are in the daemon's time zone.`

type service struct {
	kinds registry.Descriptors
	more  []cli.Commands
	asks  fileAsks
}

// Route returns the protocol's one route. It offers the generic commands, and those of more.
func Route(kinds registry.Descriptors, more ...cli.Commands) server.Route {
	s := &service{kinds: kinds, more: more}
	return server.Route{
		Route: schema.Route{
			Method: http.MethodPost, Path: "/cli", Summary: "Run a command of kc", Body: Request{}, Reply: Reply{},
		},
		Serve: s.serve,
		// kc takes any body for a Reply, so one without a status would be a silent success.
		Refusal: func(problem api.Error) any { return failure(problem.Message) },
	}
}

func failure(message string) Reply { return Reply{Stderr: "kc: " + message + "\n", Status: 1} }

func (s *service) serve(call server.Call) (any, error) {
	body, err := call.RelayedBody()
	if err != nil {
		return nil, err
	}
	r := &round{service: s, call: call}
	// A later kc may send more fields.
	if err := json.Unmarshal(body, &r.request); err != nil {
		return nil, server.BadData("the body is no request of kc: %s", err)
	}
	if len(r.request.Args) > maxArguments {
		return nil, server.BadData("the command has %d arguments; %d is the most", len(r.request.Args), maxArguments)
	}
	ctx, cancel := context.WithTimeout(call.Context(), commandTimeout)
	defer cancel()
	if r.request.RetryParams != nil {
		return r.poll(ctx), nil
	}
	reply := r.run(ctx)
	if !r.loggingOut {
		return reply, nil
	}
	// This status has kc offer to forget its token.
	call.Writer.Header().Set("Content-Type", "application/json")
	call.Writer.WriteHeader(http.StatusResetContent)
	_ = json.NewEncoder(call.Writer).Encode(reply) // it fails only if the client has gone
	return server.Streamed{}, nil
}

// round is one request.
type round struct {
	*service
	call    server.Call
	request Request
	// reply collects what the command asks of kc.
	reply Reply
	// waiting is set if kc is to poll.
	waiting    *waiting
	loggingOut bool
}

func (r *round) run(ctx context.Context) Reply {
	var stdout, stderr output
	files := &remoteFiles{content: r.request.FileContent}
	remote := &cli.Remote{Patience: patience, Result: describeResult}
	if r.request.FileContent == "" && r.request.EditApply == nil {
		remote.Poll = func(requests []api.Result, timeout time.Duration) {
			r.waiting = &waiting{Requests: requests, Until: time.Now().Add(timeout)}
		}
	}
	env := cli.Env{
		Stdin: &stdin{files: files}, Stdout: &stdout, Stderr: &stderr, Files: files, Remote: remote,
		Getenv: r.getenv, Transport: client.InProcess(r.call.API),
	}
	program := cli.Program{Kinds: r.kinds, Name: "kc", Help: help, More: append(slices.Clone(r.more), r.commands)}
	status := program.Run(ctx, env, translate(r.request.Args)...)

	if files.wanted != "" {
		return r.askForFile(files.wanted)
	}
	r.asks.answered(r.caller())
	if stdout.overflowed || stderr.overflowed {
		return failure("the output is larger than " + maxOutputText + "; ask for less, or use the program airlift")
	}
	r.reply.Stdout = stdout.String()
	r.reply.Stderr = stderr.String()
	r.reply.Status = status
	r.reply.File = files.written
	if r.waiting != nil && status == 0 {
		r.waiting.Stdout = r.reply.Stdout
		r.reply.RetryParams = r.waiting.params()
	}
	return r.reply
}

// getenv shows nothing of the daemon's environment.
func (r *round) getenv(name string) string {
	if name == "AIRLIFT_TOKEN" {
		return server.BearerToken(r.call.Request)
	}
	return ""
}

func (r *round) caller() string { return r.call.User.TokenID }

func (r *round) askForFile(path string) Reply {
	if r.asks.inVain(r.caller(), strings.Join(r.request.Args, "\x00")) {
		return failure(cli.Printable(path) + " is empty")
	}
	return Reply{ReadFile: &ReadFile{Path: path}}
}

// translate turns kc's spellings into those that the commands have.
func translate(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	args = slices.Clone(args)
	switch args[0] {
	case "?":
		args[0] = "help"
	case "rm", "remove":
		args[0] = "delete"
	}
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if arg == "-w" {
			args[i] = "--wait"
		}
		if value, ok := strings.CutPrefix(arg, "--filename"); ok {
			args[i] = "--file" + value
		}
	}
	return args
}

func describeResult(result api.Result) string {
	action := result.Action
	if slices.Contains([]string{"created", "updated", "unchanged"}, action) {
		action = "applied"
	}
	return result.Kind + "/" + result.Name + " " + action
}
