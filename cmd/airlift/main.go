// Command airlift is Airlift's daemon and its command line.
package main

import (
	"os"

	"airlift.example/airlift/internal/cli"
)

func main() { os.Exit(cli.Main()) }
