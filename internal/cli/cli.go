// Package cli runs the client commands of `airlift`, and holds those that work on any kind. Results go to stdout;
// progress and errors go to stderr.
//
// A command reaches the outside only through an Env, and knows kinds only by their descriptors. So a daemon can run
// one for a remote caller, and a test can run one on kinds of its own. Package kindcmd has the commands of single
// kinds.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/view"
)

// DefaultStateDir is where a daemon keeps its state and its socket, unless it is told otherwise.
const DefaultStateDir = "/var/lib/airlift"

const defaultServer = "unix://" + DefaultStateDir + "/" + api.SocketName

// ErrFindings ends a command that has worked, and has printed what its caller asked to be told of by the exit status.
var ErrFindings = errors.New("there are findings")

const findingsStatus = 2

// Program is a set of commands. It can be run any number of times, also concurrently.
type Program struct {
	Kinds registry.Descriptors
	// Name is the program's, if that is not airlift.
	Name string
	// Help begins the top help page.
	Help string
	// More adds commands to the generic ones. One that has the name of an earlier one takes its place.
	More []Commands
	// Completion adds shell completion, which is only for a process that runs one command. For it, cobra uses the
	// process's environment and stderr, and keeps each run's flags in a global table.
	Completion bool
}

// Commands makes commands for one run.
type Commands func(*App) []*cobra.Command

// Run runs one command line, without the program's name, and returns its exit status.
func (p Program) Run(ctx context.Context, env Env, args ...string) int {
	env = withColors(env)
	app := &App{Env: env, Kinds: p.Kinds, completion: p.Completion}
	root := app.newRoot(p)
	// Given nil, cobra would take the process's arguments.
	root.SetArgs(append([]string{}, args...))
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, ErrFindings) {
		return findingsStatus
	}
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		// cobra indents its suggestions with a tab.
		if suggestion, ok := strings.CutPrefix(line, "\t"); ok {
			line = "  " + suggestion
		}
		if line != "" {
			fmt.Fprintln(env.Stderr, paint(env.Stderr, view.Bad, root.Name()+":"), Printable(line))
		}
	}
	return 1
}

// Commands returns the program's tree of commands, for a look at their help.
func (p Program) Commands() *cobra.Command {
	return (&App{Kinds: p.Kinds, completion: p.Completion}).newRoot(p)
}

func (a *App) newRoot(p Program) *cobra.Command {
	root := &cobra.Command{
		Use:           cmp.Or(p.Name, "airlift"),
		Example:       Examples("airlift apply -f cluster.yaml --wait", "airlift status", "airlift describe {service}/kv"),
		Long:          p.Help,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	if a.Remote == nil {
		root.PersistentFlags().StringVar(&a.server, "server", "",
			"the daemon: unix://PATH or a URL (default $AIRLIFT_SERVER, then "+defaultServer+")")
	}
	root.AddCommand(a.newApply(), a.newPlan(), a.newGet(), a.newDescribe(), a.newDelete(), a.newPause(), a.newResume())
	root.AddCommand(a.newRefresh(), a.newEdit(), a.NewWait(a.await), a.newStatus(), a.newEvents(), a.newLogs())
	root.AddCommand(a.newConsole(), a.newAudit(), a.newSchema(), a.newVersion())
	for _, commands := range p.More {
		for _, cmd := range commands(a) {
			earlier := slices.DeleteFunc(
				slices.Clone(root.Commands()),
				func(c *cobra.Command) bool { return c.Name() != cmd.Name() },
			)
			root.RemoveCommand(earlier...)
			root.AddCommand(cmd)
		}
	}
	a.addHelp(root)
	if !a.completion {
		root.CompletionOptions.DisableDefaultCmd = true
		root.PersistentPreRunE = refuseCompletion
	}
	root.InitDefaultCompletionCmd()
	service := "KIND"
	if hosted := p.Kinds.Kinds().Hosted(); len(hosted) > 0 {
		service = hosted[0].Segment
	}
	finishExamples(root, strings.NewReplacer("airlift ", root.Name()+" ", "{service}", service))
	return root
}

// addHelp takes an unknown topic out of cobra's hands, which would write to stdout and end the process if that failed.
func (a *App) addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, err := root.Find([]string{"help"})
	must(err)
	help.Example = Examples("airlift help apply")
	showTopic := help.Run
	help.Run = func(cmd *cobra.Command, args []string) {
		if _, _, err := root.Find(args); err != nil {
			fmt.Fprintf(a.Stderr, "Unknown help topic %#q\n%s", args, root.UsageString())
			return
		}
		showTopic(cmd, args)
	}
}

// refuseCompletion is needed because cobra has no switch for its hidden command.
func refuseCompletion(cmd *cobra.Command, _ []string) error {
	if cmd.Name() == cobra.ShellCompRequestCmd {
		return errors.New("shell completion is not offered here")
	}
	return nil
}

func (a *App) newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print Airlift's version",
		Example: Examples("airlift version"),
		Args:    Arguments(0, 0),
		Run: func(*cobra.Command, []string) {
			fmt.Fprintf(a.Stdout, "airlift %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
