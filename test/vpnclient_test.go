package test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"airlift.example/airlift/internal/lab"
)

const (
	tunnelUp  = "Initialization Sequence Completed"
	hubInVpc  = "10.20.1.1"
	hubAsDNS  = "nameserver " + hubInVpc + "\noptions timeout:1 attempts:1\n"
	echoPort  = "7"
	shortWait = 2 * time.Second
)

// laptop is the real openvpn, in a network of its own outside the VPC.
type laptop struct {
	lab.Place
	site    *site
	process *exec.Cmd
	logFile string
}

// dialIn starts the client and does not wait for it.
func (s *site) dialIn(t testing.TB, name, profile string, options ...string) *laptop {
	t.Helper()
	place, err := s.Client(s.ctx, name)
	require.NoError(t, err)
	l := &laptop{Place: place, site: s, logFile: filepath.Join(s.dir, name+".log")}
	path := filepath.Join(s.dir, name+".ovpn")
	require.NoError(t, os.WriteFile(path, []byte(profile+"\n"), 0o600))
	require.NoError(t, os.WriteFile(l.logFile, nil, 0o600))
	// A server that turns a certificate away says nothing, and a rebuilt one knows no session. These only shorten the
	// waits.
	arguments := []string{"--config", path, "--log-append", l.logFile, "--hand-window", "8", "--connect-retry", "1", "1"}
	l.process = place.Command(s.ctx, "openvpn", append(arguments, options...)...)
	require.NoError(t, l.process.Start())
	return l
}

func (s *site) logOn(t testing.TB, user string) *laptop {
	t.Helper()
	l := s.dialIn(t, user, s.airlift(t, "vpn", "profile", user))
	l.await(t, tunnelUp)
	return l
}

func (l *laptop) log() string {
	text, _ := os.ReadFile(l.logFile)
	return string(text)
}

func (l *laptop) await(t testing.TB, text string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, l.log(), text) })
}

func (l *laptop) hangUp() {
	_ = l.process.Process.Signal(os.Interrupt)
	_ = l.process.Wait()
}

func (l *laptop) routeByHand(t testing.TB, address string) {
	t.Helper()
	out, err := l.Command(l.site.ctx, "ip", "route", "replace", address, "dev", "tun0").CombinedOutput()
	require.NoError(t, err, string(out))
}

func (l *laptop) open(address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.site.ctx, shortWait)
	defer cancel()
	return l.Dial(ctx, "tcp", net.JoinHostPort(address, echoPort))
}

func echoes(conn net.Conn, wait time.Duration) bool {
	_ = conn.SetDeadline(time.Now().Add(wait))
	_, _ = conn.Write([]byte("x"))
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err == nil
}

func (l *laptop) reaches(address string) bool {
	conn, err := l.open(address)
	return err == nil && echoes(conn, shortWait) && conn.Close() == nil
}

// flow returns a connection once the address can be reached.
func (l *laptop) flow(t testing.TB, address string) (conn net.Conn) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		var err error
		conn, err = l.open(address)
		require.NoError(c, err, l.log())
		require.True(c, echoes(conn, shortWait))
	})
	return conn
}

func (l *laptop) pings(t testing.TB, address string) bool {
	t.Helper()
	conn, err := l.Dial(l.site.ctx, "ip4:icmp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(shortWait)))
	const request, reply, ipHeader = "\x08\x00\xf7\xff\x00\x00\x00\x00", 0, 20
	_, err = conn.Write([]byte(request))
	require.NoError(t, err)
	packet := make([]byte, 128)
	_, err = conn.Read(packet)
	return err == nil && packet[ipHeader] == reply
}

// assertShutOut sends all of its tries through the tunnel, whatever the server has pushed.
func (l *laptop) assertShutOut(t testing.TB, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		l.routeByHand(t, address)
		assert.False(t, l.reaches(address), address)
		if !strings.Contains(address, ":") {
			assert.False(t, l.pings(t, address), "ping %s", address)
		}
	}
}

// serveEcho answers at every address of a place, to which it first adds the given ones.
func (s *site) serveEcho(t testing.TB, place lab.Place, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		require.NoError(t, place.Command(s.ctx, "ip", "address", "add", address, "dev", "lo").Run())
	}
	var listener net.Listener
	require.NoError(t, place.Enter(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(s.ctx, "tcp6", "[::]:"+echoPort)
		return err
	}))
	var listener4 net.Listener
	require.NoError(t, place.Enter(func() (err error) {
		listener4, err = new(net.ListenConfig).Listen(s.ctx, "tcp4", "0.0.0.0:"+echoPort)
		return err
	}))
	for _, l := range []net.Listener{listener, listener4} {
		context.AfterFunc(s.ctx, func() { _ = l.Close() })
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				context.AfterFunc(s.ctx, func() { _ = conn.Close() })
				go func() { _, _ = io.Copy(conn, conn) }()
			}
		}()
	}
}

// serveDNS answers at the hub. The map holds an IPv4 address for each name.
func (s *site) serveDNS(t testing.TB) *sync.Map {
	t.Helper()
	var conn net.PacketConn
	require.NoError(t, s.Router("").Enter(func() (err error) {
		conn, err = new(net.ListenConfig).ListenPacket(s.ctx, "udp4", hubInVpc+":53")
		return err
	}))
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	zone := new(sync.Map)
	go func() {
		packet := make([]byte, 512)
		for n, asker, err := conn.ReadFrom(packet); err == nil; n, asker, err = conn.ReadFrom(packet) {
			var m dnsmessage.Message
			if m.Unpack(bytes.Clone(packet[:n])) != nil || len(m.Questions) != 1 {
				continue
			}
			question := m.Questions[0]
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			address, known := zone.Load(strings.TrimSuffix(question.Name.String(), "."))
			if !known {
				m.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address.(string)).As4()},
				}}
			}
			if answer, err := m.Pack(); err == nil {
				_, _ = conn.WriteTo(answer, asker)
			}
		}
	}()
	return zone
}
