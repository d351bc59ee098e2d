package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
)

// InProcess returns a Config.Transport that gives every request to the handler, whichever server is named.
// It opens no connection. Replies stream, so events can be followed and snapshots need not fit in memory.
func InProcess(handler http.Handler) func(server string) (http.RoundTripper, error) {
	return func(string) (http.RoundTripper, error) { return handlerTransport{handler}, nil }
}

type handlerTransport struct{ handler http.Handler }

// RoundTrip implements http.RoundTripper.
func (t handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, hangUp := context.WithCancel(request.Context())
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	reply := &pipedReply{header: http.Header{}, body: writer, started: make(chan *http.Response, 1)}
	go t.serve(reply, asReceived(ctx, request))
	select {
	case response := <-reply.started:
		response.Request = request
		response.Body = replyBody{Reader: reader, hangUp: hangUp}
		return response, nil
	case <-ctx.Done():
		hangUp()
		return nil, ctx.Err()
	}
}

// asReceived follows the conventions of a server's requests where they differ from a client's.
func asReceived(ctx context.Context, sent *http.Request) *http.Request {
	received := sent.Clone(ctx)
	received.RequestURI = sent.URL.RequestURI()
	switch {
	case sent.Body == nil:
		received.Body = http.NoBody
	case sent.ContentLength == 0 && sent.Body != http.NoBody:
		received.ContentLength = -1
	}
	return received
}

func (t handlerTransport) serve(reply *pipedReply, request *http.Request) {
	defer request.Body.Close()
	defer func() {
		// As in an http.Server, a panic breaks off the reply and not the process.
		if cause := recover(); cause != nil {
			reply.WriteHeader(http.StatusInternalServerError)
			reply.body.CloseWithError(fmt.Errorf("%w: %v", io.ErrUnexpectedEOF, cause))
		}
	}()
	t.handler.ServeHTTP(reply, request)
	reply.WriteHeader(http.StatusOK)
	// A body that falls short of its length is how a handler tells of a failure after the header.
	if reply.written < reply.length {
		reply.body.CloseWithError(io.ErrUnexpectedEOF)
		return
	}
	reply.body.Close()
}

// pipedReply is an http.ResponseWriter whose writes wait for the client to read them.
type pipedReply struct {
	header  http.Header
	body    *io.PipeWriter
	started chan *http.Response
	once    sync.Once
	// length is what the header has promised, or zero.
	length  int64
	written int64
}

func (p *pipedReply) Header() http.Header { return p.header }

func (p *pipedReply) WriteHeader(status int) {
	p.once.Do(func() {
		p.length, _ = strconv.ParseInt(p.header.Get("Content-Length"), 10, 64) // most replies have none
		p.started <- &http.Response{
			Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
			StatusCode:    status,
			Header:        p.header.Clone(),
			ContentLength: -1,
		}
	})
}

func (p *pipedReply) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	n, err := p.body.Write(data)
	p.written += int64(n)
	return n, err
}

// Flush implements http.Flusher. Only the header can be waiting.
func (p *pipedReply) Flush() { p.WriteHeader(http.StatusOK) }

// replyBody ends the handler's context when it is closed.
type replyBody struct {
	io.Reader
	hangUp context.CancelFunc
}

func (b replyBody) Close() error {
	b.hangUp()
	return nil
}
