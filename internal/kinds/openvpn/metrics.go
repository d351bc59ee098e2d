package openvpn

import (
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/resource"
)

func reportMetrics(r *resource.Resource, set metrics.Set) {
	status := resource.StatusOf[ServerStatus](r)
	gauge := func(name, help string, value float64) { set(metrics.Gauge{Name: name, Help: help}, value) }
	gauge("vpn_serving", "1 if OpenVPN showed signs of life at the last pass.", metrics.Bool(status.Serving))
	gauge("vpn_connected_users", "The users that were connected at the last pass.", float64(status.ConnectedUsers))
}
