package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"airlift.example/airlift/internal/resource"
)

const (
	maxBody = 16 << 20
	// smallBody is read without waiting for a turn. It is also the limit for the arguments of an operation.
	smallBody = 64 << 10
	// smallMappings is the most that a small body has. Each may become a resource, however short its text.
	smallMappings = 500
	// transferTimeout bounds how long a client that sends or receives slowly keeps its turn.
	transferTimeout = time.Minute
)

// upload is the state of one request's body.
type upload struct {
	lanes    *lanes
	headroom *headroom
	// release ends the request's turn. It is nil if the request has none.
	release func()
	// working says that the request has lanes.working.
	working bool
	// narrowed says that the request has narrowed the headroom.
	narrowed bool
	// cutShort says that the body was refused before its end.
	cutShort bool
}

// body reads the arguments of an operation.
func (c Call) body() ([]byte, error) {
	text, err := c.readStart()
	if err == nil && len(text) > smallBody {
		return nil, c.refuseUnread(BadData("the body is larger than %d KiB", smallBody>>10))
	}
	return text, err
}

// readStart returns more than smallBody bytes only if the body is not small.
func (c Call) readStart() ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(c.Body, smallBody+1))
	if err != nil {
		return nil, BadData("read the body: %s", err)
	}
	return text, nil
}

// decodeResources reads a body that holds resources, and passes it to decode. Resources take many times the memory
// of their text, so the request waits for a turn, which it keeps until its reply is sent.
func (c Call) decodeResources(decode func(text []byte) error) error {
	start, err := c.readStart()
	if err != nil {
		return err
	}
	if c.ContentLength > maxBody {
		return c.refuseUnread(errTooLarge())
	}
	var shape resource.JSONLimits
	if _, err := shape.Write(start); err != nil {
		return c.refuseUnread(BadData("%s", err))
	}
	lanes := c.upload.lanes
	if len(start) <= smallBody && shape.Mappings() <= smallMappings {
		c.upload.release, err = lanes.small.enter(c.Context(), c.User.ID)
		if err != nil {
			return err
		}
		return decode(start)
	}
	c.upload.release, err = lanes.large.enter(c.Context(), c.User.ID)
	if err != nil {
		return err
	}
	text, err := c.readRest(start, &shape)
	if err != nil {
		return c.refuseUnread(err)
	}
	if err := lanes.working.Acquire(c.Context(), 1); err != nil {
		return err
	}
	c.upload.working = true
	if len(text) > hugeBody {
		c.upload.headroom.narrow()
		c.upload.narrowed = true
	}
	return decode(text)
}

// RelayedBody reads a body of any permitted size, for a route that does its work through Call.API.
func (c Call) RelayedBody() ([]byte, error) {
	start, err := c.readStart()
	if err != nil || len(start) <= smallBody {
		return start, err
	}
	if c.ContentLength > maxBody {
		return nil, c.refuseUnread(errTooLarge())
	}
	var shape resource.JSONLimits
	if _, err := shape.Write(start); err != nil {
		return nil, c.refuseUnread(BadData("%s", err))
	}
	c.upload.release, err = c.upload.lanes.relayed.enter(c.Context(), c.User.ID)
	if err != nil {
		return nil, err
	}
	text, err := c.readRest(start, &shape)
	if err != nil {
		return nil, c.refuseUnread(err)
	}
	return text, nil
}

// readRest returns the whole body. It stops at the first part that breaks a limit.
func (c Call) readRest(start []byte, shape *resource.JSONLimits) ([]byte, error) {
	if len(start) <= smallBody {
		return start, nil
	}
	// The wait for a turn is not the client's fault. A test's recorder has no deadlines.
	_ = http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(transferTimeout))
	size := c.ContentLength
	if size < 0 {
		size = maxBody
	}
	text := bytes.NewBuffer(make([]byte, 0, size))
	text.Write(start)
	rest := http.MaxBytesReader(nil, c.Body, int64(maxBody-len(start)))
	_, err := io.Copy(io.MultiWriter(shape, text), rest)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge()
	}
	if err != nil {
		return nil, BadData("read the body: %s", err)
	}
	return text.Bytes(), nil
}

func errTooLarge() error { return BadData("the body is larger than %d MiB", maxBody>>20) }

// refuseUnread lets the reply go out while the client is still sending.
func (c Call) refuseUnread(err error) error {
	c.upload.cutShort = true
	_ = http.NewResponseController(c.Writer).EnableFullDuplex()
	c.Writer.Header().Set("Connection", "close")
	return err
}

func (u *upload) endWork() {
	if u.narrowed {
		u.narrowed = false
		u.headroom.restore()
	}
	if u.working {
		u.working = false
		u.lanes.working.Release(1)
	}
}

// limitReply keeps a client that does not read its reply from delaying others.
func (u *upload) limitReply(w http.ResponseWriter) {
	u.endWork()
	if u.release != nil {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	}
}

// finish comes after the reply.
func (u *upload) finish(w http.ResponseWriter, r *http.Request) {
	u.endWork()
	if u.release != nil {
		u.release()
	}
	if u.cutShort {
		// Many clients read the reply only after they have sent everything, and would see a broken connection.
		_ = http.NewResponseController(w).Flush()
		_, _ = io.CopyN(io.Discard, r.Body, 2*maxBody)
	}
}
