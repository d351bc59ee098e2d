package labcli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/lab"
	"airlift.example/airlift/internal/resource"
)

func (a *app) newHosting() *cobra.Command {
	var keyName string
	cmd := &cobra.Command{
		Use:   "hosting",
		Short: "Answer one request of a daemon, as its --hosting-command",
		Example: `  airlift-lab exec airlift serve ... --hosting-command 'airlift-lab hosting'
  airlift ssh-key add lab "$(airlift-lab key)"`,
		Args: cobra.NoArgs,
		RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, _ []string) error {
			reply, err := answer(cmd.Context(), l, cmd.InOrStdin(), keyName)
			if err != nil {
				reply = protocol.Reply{Error: &protocol.Error{Message: err.Error()}}
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(reply)
		}),
	}
	cmd.Flags().StringVar(&keyName, "ssh-key", "lab", "the name or id under which the daemon has the lab's key")
	return cmd
}

func answer(ctx context.Context, l *lab.Lab, input io.Reader, keyName string) (protocol.Reply, error) {
	var request protocol.Request
	if err := json.NewDecoder(input).Decode(&request); err != nil {
		return protocol.Reply{}, fmt.Errorf("read the request: %w", err)
	}
	if request.ProtocolVersion != protocol.Version {
		return protocol.Reply{}, fmt.Errorf("protocol version %d is unknown", request.ProtocolVersion)
	}
	if strings.HasSuffix(request.Action, "Ip") {
		return answerAboutAddress(ctx, l, request)
	}
	// A host is named by its claim. The call of a killed daemon may still be at work on it.
	name := resource.Key(request.ClaimID)
	unlock, err := l.Lock(name)
	if err != nil {
		return protocol.Reply{}, err
	}
	defer unlock()
	host, err := l.Host(name)
	exists := err == nil
	if !exists && !errors.Is(err, lab.ErrNoHost) {
		return protocol.Reply{}, err
	}

	switch {
	case request.Action == protocol.LookUp && exists:
		return protocol.Reply{State: protocol.Present}, nil
	case request.Action == protocol.LookUp:
		return protocol.Reply{State: protocol.Gone}, nil
	case request.Action == protocol.Release && exists:
		return protocol.Reply{}, host.Remove(ctx)
	case request.Action == protocol.Release:
		return protocol.Reply{}, nil
	case request.Action != protocol.Create || request.VM == nil:
		return protocol.Reply{}, fmt.Errorf("the action %q is unknown, or lacks its vm", request.Action)
	case !exists:
		subnet, err := netip.ParsePrefix(request.VM.Subnet.IPv4CIDR)
		if err != nil {
			return protocol.Reply{}, err
		}
		spec := lab.HostSpec{Name: name, Address: subnet}
		if request.VM.CreatePublicIPv4 {
			spec.Public = []lab.Public{{NAT: true}}
		}
		if host, err = l.Add(ctx, spec); err != nil {
			return protocol.Reply{}, err
		}
	}
	hostKey, err := host.HostKey()
	if err != nil {
		return protocol.Reply{}, err
	}
	if err := host.Start(ctx); err != nil {
		return protocol.Reply{}, err
	}
	hop := protocol.Hop{Address: host.SSHAddress(), User: "root", PrivateKeyID: keyName, HostKey: hostKey}
	return protocol.Reply{PrivateIPv4: host.IP(), PublicIPv4: host.PublicIP(), SSH: &protocol.SSH{Hop: hop}}, nil
}

func answerAboutAddress(ctx context.Context, l *lab.Lab, request protocol.Request) (protocol.Reply, error) {
	find := l.Allocate
	if request.Action == protocol.ReleaseIP {
		find = l.Free
	}
	address, err := find(request.ClaimID)
	if err != nil {
		return protocol.Reply{}, err
	}
	hosts, err := l.Hosts()
	if err != nil {
		return protocol.Reply{}, err
	}
	for _, host := range hosts {
		if !takesAddressFrom(request, host) {
			continue
		}
		if err := host.Detach(ctx, address); err != nil {
			return protocol.Reply{}, err
		}
	}
	switch request.Action {
	case protocol.AllocateIP:
		return protocol.Reply{PublicIPv4: address.String()}, nil
	case protocol.AttachIP:
		host, err := l.Host(request.VMClaimID)
		if err != nil {
			return protocol.Reply{}, err
		}
		return protocol.Reply{}, host.Attach(ctx, lab.Public{Address: address, NAT: true})
	default:
		return protocol.Reply{}, nil
	}
}

// takesAddressFrom reports whether the host must be without the request's address afterwards.
func takesAddressFrom(request protocol.Request, host *lab.Host) bool {
	switch request.Action {
	case protocol.AttachIP:
		return host.Name != request.VMClaimID
	case protocol.DetachIP:
		return host.Name == request.VMClaimID
	default:
		return request.Action == protocol.ReleaseIP
	}
}
