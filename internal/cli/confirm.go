package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
)

// Confirm asks at a terminal before data is destroyed, and elsewhere needs --yes. The warning must be printable.
func (a *App) Confirm(ctx context.Context, yes bool, warning, verb string) error {
	if yes {
		return nil
	}
	if !a.Interactive {
		return errors.New(warning + "; confirm with --yes")
	}
	fmt.Fprintf(a.Stderr, "%s\n%s? [y/N] ", warning, verb)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.Stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was " + verb + "d")
}
