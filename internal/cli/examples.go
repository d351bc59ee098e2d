package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// Examples makes a command's Example from command lines. In them, {service} stands for a kind that runs on hosts.
func Examples(lines ...string) string { return "  " + strings.Join(lines, "\n  ") }

// finishExamples gives a group the first example of each of its commands, and replaces the words in all.
func finishExamples(cmd *cobra.Command, words *strings.Replacer) {
	var firsts []string
	for _, child := range cmd.Commands() {
		finishExamples(child, words)
		first, _, _ := strings.Cut(child.Example, "\n")
		firsts = append(firsts, first)
	}
	switch {
	case cmd.Example != "":
	case cmd.HasSubCommands():
		cmd.Example = strings.Join(firsts, "\n")
	case cmd.Parent().Name() == "completion":
		cmd.Example = Examples(cmd.CommandPath() + " >completion." + cmd.Name())
	}
	cmd.Example = words.Replace(cmd.Example)
}
