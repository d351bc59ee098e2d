package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// confirm asks at a terminal before data is destroyed, and elsewhere needs --yes.
func confirm(cmd *cobra.Command, yes bool, warning, verb string) error {
	if yes {
		return nil
	}
	if _, ok := terminal(cmd.InOrStdin()); !ok {
		return errors.New(warning + "; confirm with --yes")
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s\n%s? [y/N] ", warning, verb)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was " + verb + "d")
}
