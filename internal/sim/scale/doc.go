// Package scale has the benchmarks that run the real daemon, on the real clock, against simulated hosts.
package scale
