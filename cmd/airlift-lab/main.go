// Command airlift-lab runs test hosts for Airlift on one machine.
package main

import (
	"os"

	"airlift.example/airlift/internal/labcli"
)

func main() { os.Exit(labcli.Main()) }
