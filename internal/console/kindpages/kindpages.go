// Package kindpages is what the console shows of Airlift's own kinds, beyond the pages that every kind gets.
package kindpages

import (
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/transaction"
)

// The sections of the menu.
const (
	services       = "Services"
	infrastructure = "Infrastructure"
	accessControl  = "Access"
)

// Site returns the pages of all kinds.
func Site() console.Site {
	return console.Site{
		Kinds: []console.KindPages{
			clusters(), vpnServers(), vpnUsers(), vpnSettings(),
			machines(), sshKeys(), vpcs(), subnets(), floatingIPs(), authorities(), backupTargets(),
			folders(), users(), tokens(), policies(),
			{
				Kind: transaction.Kind, Noun: "transaction", Title: "Transactions",
				About: "A transaction holds other resources, and applies them together.",
			},
		},
		Guide:    guide,
		Overview: freeMachines,
	}
}

// fixed is for hints that need nothing from the daemon.
func fixed(hints form.Hints) func(*console.Visit) (form.Hints, error) {
	return func(*console.Visit) (form.Hints, error) { return hints, nil }
}
