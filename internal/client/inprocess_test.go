package client

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func open(t *testing.T, handler http.HandlerFunc) (io.ReadCloser, error) {
	t.Helper()
	c, err := New(Config{Server: "unix://nowhere", Transport: InProcess(handler)})
	require.NoError(t, err)
	return c.Open(t.Context(), http.MethodGet, "/data", nil)
}

func TestInProcessReplyStreamsUntilItIsClosed(t *testing.T) {
	ended := make(chan struct{})
	body, err := open(t, func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		fmt.Fprint(w, "first")
		<-r.Context().Done()
	})
	require.NoError(t, err)
	first, err := io.ReadAll(io.LimitReader(body, 5))
	require.NoError(t, err)
	assert.Equal(t, "first", string(first))
	require.NoError(t, body.Close())
	<-ended
}

func TestInProcessReplyThatBreaksOffIsAnError(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"shorter than its length": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "half")
		},
		"panic": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "half")
			panic(http.ErrAbortHandler)
		},
	} {
		body, err := open(t, handler)
		require.NoError(t, err, name)
		_, err = io.ReadAll(body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, name)
		assert.NoError(t, body.Close(), name)
	}
}

func TestInProcessRefusalKeepsItsCode(t *testing.T) {
	_, err := open(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"errorCode": "NotFound", "errorMessage": "there is none"}`)
	})
	assert.True(t, HasCode(err, "NotFound"), err)
}
