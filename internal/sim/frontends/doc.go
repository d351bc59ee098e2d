// Package frontends has only tests: those of the command line, of kc's protocol and of the console, each against a
// whole daemon with simulated hosts.
package frontends
