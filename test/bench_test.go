package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkCreate times `apply --wait` of three members on bare hosts, the push of the runtime included.
func BenchmarkCreate(b *testing.B) {
	for _, c := range []struct{ name, addons string }{{"plain", "[]"}, {"node_exporter", "[{name: node_exporter, version: 1.12.1}]"}} {
		b.Run(c.name, func(b *testing.B) {
			s := newSite(b)
			hosts := s.boot(b, vm(1), vm(2), vm(3))
			s.serve(b, "--resync", "30s")
			s.register(b, hosts...)
			for b.Loop() {
				require.NoError(b, s.tryApply(etcdManifest("kv", 3, "addons: "+c.addons)))
				b.StopTimer()
				s.airlift(b, "delete", "etcd", "kv", "--yes", "--wait")
				b.StartTimer()
			}
		})
	}
}
