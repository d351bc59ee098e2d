package labcli

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/lab"
)

// inheritedListener is the descriptor that the first of a command's ExtraFiles gets.
const inheritedListener = 3

// newForward hands its listener to a process inside the lab, which therefore ends with the lab.
func (a *app) newForward() *cobra.Command {
	var inside bool
	cmd := &cobra.Command{
		Use:   "forward ADDRESS:PORT",
		Short: "Print a port on this machine's loopback that leads to one inside the lab, until the lab is down",
		Args:  cobra.ExactArgs(1),
		RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, args []string) error {
			if inside {
				return relayAll(cmd, args[0])
			}
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				return err
			}
			file, err := listener.File()
			if err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			relay := l.Command(context.WithoutCancel(cmd.Context()), self, "--lab", l.Name, "forward", "--inside", args[0])
			relay.ExtraFiles = []*os.File{file}
			relay.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			if err := relay.Start(); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), listener.Addr())
			return nil
		}),
	}
	cmd.Flags().BoolVar(&inside, "inside", false, "be the process that relays")
	cmd.Flags().Lookup("inside").Hidden = true
	return cmd
}

func relayAll(cmd *cobra.Command, target string) error {
	listener, err := net.FileListener(os.NewFile(inheritedListener, "listener"))
	if err != nil {
		return err
	}
	context.AfterFunc(cmd.Context(), func() { listener.Close() })
	for {
		outer, err := listener.Accept()
		if err != nil {
			return err
		}
		go relay(cmd.Context(), outer, target)
	}
}

// relay ends as soon as either side does, which suits HTTP.
func relay(ctx context.Context, outer net.Conn, target string) {
	defer outer.Close()
	inner, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer inner.Close()
		_, _ = io.Copy(inner, outer)
	}()
	_, _ = io.Copy(outer, inner)
}
