package test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func manyUsers(from, to int) string {
	var manifest strings.Builder
	for n := from; n <= to; n++ {
		manifest.WriteString(vpnUser(fmt.Sprint("user-", n), staffAccess))
	}
	return manifest.String()
}

func BenchmarkVpnUsers(b *testing.B) {
	s := newSite(b)
	host := s.boot(b, publicVM(1, false))[0]
	s.serve(b, "--resync", "30s")
	s.register(b, host)
	server := "{kind: FloatingIp, metadata: {name: gate}, spec: {address: " + host.PublicIP() + "}}\n" +
		vpnServer("floatingIpId: gate") + vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/24]")
	measure(b, "1000-at-once", func(b *testing.B, all samples) {
		s.timeApply(b, all, "s/server", server)
		s.timeApply(b, all, "s/first", manyUsers(0, 0))
		s.timeApply(b, all, "s/1000", manyUsers(1, 1000))
		s.timeApply(b, all, "s/one-more", manyUsers(1001, 1001))
		_, err := s.try(server+manyUsers(0, 1001), airliftPath, "delete", "-f", "-", "--wait")
		require.NoError(b, err)
		// A delete leaves the packages, which the next server would find.
		require.NoError(b, host.Wipe(s.ctx, false))
		s.airlift(b, "check", host.Name)
	})
}

const sinkPort = "9"

// serveSink reads all that comes, and closes once the sender has.
func (s *site) serveSink(b *testing.B) {
	var listener net.Listener
	require.NoError(b, s.Router("").Enter(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(s.ctx, "tcp4", allowedTarget+":"+sinkPort)
		return err
	}))
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		buffer := make([]byte, 1<<20)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, buffer)
			_ = conn.Close()
		}
	}()
}

const chunk, chunks, turns = 1 << 20, 16, 10

// upload returns the seconds that one TCP connection takes for the chunks.
func (l *laptop) upload(b *testing.B) float64 {
	conn, err := l.Dial(l.site.ctx, "tcp", allowedTarget+":"+sinkPort)
	require.NoError(b, err)
	defer conn.Close()
	data := make([]byte, chunk)
	began := time.Now()
	for range chunks {
		_, err := conn.Write(data)
		require.NoError(b, err)
	}
	require.NoError(b, conn.(*net.TCPConn).CloseWrite())
	_, err = io.Copy(io.Discard, conn)
	require.NoError(b, err)
	return time.Since(began).Seconds()
}

// stockServer is OpenVPN with Airlift's keys and cipher, on a host with no firewall rules at all.
const stockServer = `cd /root
cat >stock.conf <<'END'
dev tun
topology subnet
server %s 255.255.255.0
push "route 10.20.1.0 255.255.255.128"
multihome
ca ca.pem
cert server.pem
key server.pem
tls-crypt tls-crypt.key
dh none
data-ciphers AES-256-GCM
%s
END
echo 1 >/proc/sys/net/ipv4/ip_forward
systemd-run --quiet --working-directory=/root openvpn --config stock.conf`

// stockClients returns one for a stock server with its own packet size, and one for a server with Airlift's.
func (g *team) stockClients(b *testing.B) (ownSize, sameSize *laptop) {
	profile := g.airlift(b, "vpn", "profile", "ann")
	var clients []*laptop
	for n, options := range []string{"", "tun-mtu 1304 1500\nmssfix 1304 fixed"} {
		spec := publicVM(2+n, false)
		spec.Packages = []string{"openvpn"}
		host := g.boot(b, spec)[0]
		for _, name := range []string{"ca.pem", "server.pem", "tls-crypt.key"} {
			g.sh(b, host, "cat >/root/"+name+" <<'END'\n"+g.sh(b, g.host, "cat /etc/airlift-openvpn/keys/"+name)+"\nEND")
		}
		tunnel := fmt.Sprintf("10.99.%d.0", n)
		g.sh(b, host, fmt.Sprintf(stockServer, tunnel, options))
		g.at(b, g.Router(""), "ip route add "+tunnel+"/24 via "+host.IP())
		l := g.dialIn(b, host.Name, strings.Replace(profile, firstAddress, host.PublicIP(), 1))
		b.Cleanup(l.hangUp)
		l.flow(b, allowedTarget)
		clients = append(clients, l)
	}
	return clients[0], clients[1]
}

// BenchmarkVpnThroughput has each client take short turns with the stock servers, since the machine's speed drifts.
func BenchmarkVpnThroughput(b *testing.B) {
	g := newTeam(b)
	g.restart(b, "--resync=1h")
	g.serveSink(b)
	ownSize, sameSize := g.stockClients(b)
	compare := func(name, user string, ratios ...ratio) samples {
		l := g.logOn(b, user)
		defer l.hangUp()
		l.flow(b, allowedTarget)
		assert.Contains(b, l.log(), "AES-256-GCM")
		return measure(b, name, func(b *testing.B, all samples) {
			var ours, same, own float64
			for range turns {
				ours += l.upload(b)
				same += sameSize.upload(b)
				own += ownSize.upload(b)
			}
			all.add("Mbit/s", chunk*chunks*turns*8/1e6/ours)
			all.add("of-stock", same/ours)
			all.add("of-stock-at-1500", own/ours)
		}, ratios...)
	}
	lone := ratio{"of-lone", "of-stock", compare("lone", "ann")}
	require.NoError(b, g.tryApply(manyUsers(2, 1000)))
	compare("last-of-1000", "user-1000", lone)
	require.NoError(b, g.tryApply(manyUsers(1001, 4000)))
	compare("last-of-4000", "user-4000", lone)
}
