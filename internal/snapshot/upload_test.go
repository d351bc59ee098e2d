package snapshot_test

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/snapshot"
)

func TestUploadEndsOnlyOnSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, daemon := net.Pipe()
		defer client.Close()
		const minutes = 300
		go func() {
			for range minutes {
				time.Sleep(time.Minute)
				_, _ = client.Write([]byte{0})
			}
		}()
		began := time.Now()
		upload := &snapshot.Upload{Body: daemon, Silence: 2 * time.Minute, SetDeadline: daemon.SetReadDeadline}
		received, err := io.ReadAll(upload)
		assert.Error(t, err)
		assert.Len(t, received, minutes)
		assert.ErrorContains(t, upload.Err(), "ended after 2m0s without a byte")

		_, err = upload.Read(make([]byte, 1))
		assert.Error(t, err)
		assert.Equal(t, (minutes+2)*time.Minute, time.Since(began), "a further read does not wait again")
	})
}
