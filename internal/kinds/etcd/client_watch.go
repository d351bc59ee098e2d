package etcd

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

// watchRequest has no header that etcd can do without, since it is sent so often.
const watchRequest = "GET " + healthPath + " HTTP/1.1\r\nHost: etcd\r\n\r\n"

// Watch implements Dialer. An http.Client would not tell that an idle connection has ended.
func (NetworkDialer) Watch(ctx context.Context, e Endpoint, period time.Duration) error {
	connecting, cancel := context.WithTimeout(ctx, WatchTimeout)
	defer cancel()
	conn, err := e.Via.Dial(connecting, e.Address)
	if err != nil {
		return explainLoss(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	replies := bufio.NewReaderSize(conn, 512)
	for {
		_ = conn.SetReadDeadline(time.Now().Add(period)) // a failure shows in the read
		if _, err := replies.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
			return explainLoss(err)
		}
		answer, err := askOn(conn, replies)
		if err != nil {
			return explainLoss(err)
		}
		if err := answer.fault(); err != nil {
			return err
		}
	}
}

func askOn(conn net.Conn, replies *bufio.Reader) (answer health, err error) {
	if err := conn.SetDeadline(time.Now().Add(WatchTimeout)); err != nil {
		return answer, err
	}
	if _, err := io.WriteString(conn, watchRequest); err != nil {
		return answer, err
	}
	response, err := http.ReadResponse(replies, nil)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&answer)
	return answer, err
}

func explainLoss(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("etcd gives no answer in %s; its host may be down, or it may lack a quorum", WatchTimeout)
	}
	return errors.New("etcd has stopped, or the connection to its host was lost")
}
