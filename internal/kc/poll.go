package kc

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
)

// waiting is all that the next round needs. It travels through kc, so any daemon can answer. Nothing in it is trusted:
// each round reads with the caller's rights.
type waiting struct {
	// Either Requests or Awaited is set.
	Requests []api.Result `json:"requests,omitempty"`
	Awaited  *cli.Awaited `json:"awaited,omitempty"`
	Until    time.Time    `json:"until"`
	// Stdout is what the first round has printed, since kc prints only the last.
	Stdout string `json:"stdout"`
}

func (w *waiting) params() *RetryParams {
	text, _ := json.Marshal(w) // it has only plain fields
	params := &RetryParams{Operation: string(text)}
	if len(w.Requests) > 0 {
		first := w.Requests[0]
		params.Type = first.Kind
		params.ChangeRequestID = first.RequestID
		params.ResourceID = first.ResourceID
	}
	return params
}

func (r *round) poll(ctx context.Context) Reply {
	var w waiting
	if err := json.Unmarshal([]byte(r.request.RetryParams.Operation), &w); err != nil {
		return failure("retryParams are not those of an earlier reply")
	}
	daemon, err := client.New(client.Config{
		Server: client.SocketScheme, Token: r.getenv("AIRLIFT_TOKEN"),
		Transport: client.InProcess(r.call.API), Kinds: r.kinds.Kinds(),
	})
	var pending string
	if err == nil {
		pending, err = w.check(ctx, daemon)
	}
	if pending != "" && time.Now().After(w.Until) {
		err = fmt.Errorf("the time is up, and %s; the daemon goes on", pending)
	}
	reply := Reply{}
	switch {
	case err != nil:
		reply = failure(cli.Printable(err.Error()))
	case pending != "":
		reply.RetryParams = w.params()
	}
	reply.Stdout = w.Stdout
	return reply
}

// check returns what is not done yet, in words.
func (w *waiting) check(ctx context.Context, daemon *client.Client) (pending string, err error) {
	if w.Awaited != nil {
		done, state, err := w.Awaited.Check(ctx, daemon)
		if err != nil {
			return "", err
		}
		text := cli.Printable(fmt.Sprintf("%s/%s is %s", w.Awaited.Kind, w.Awaited.Name, state))
		if !done {
			return text, nil
		}
		w.Stdout += text + "\n"
	}
	for ; len(w.Requests) > 0; w.Requests = w.Requests[1:] {
		request := w.Requests[0]
		title := cli.Printable(request.Kind + "/" + request.Name)
		succeeded, err := daemon.Succeeded(ctx, daemon.Kinds.Named(request.Kind), request.RequestID)
		if err != nil {
			return "", fmt.Errorf("%s: %w", title, err)
		}
		if !succeeded {
			return title + " is not done", nil
		}
		w.Stdout += title + " done\n"
	}
	return "", nil
}
