// Command agent keeps a file on a bare host, with Airlift's packages agent and bundle and without its daemon.
//
//	go run ./examples/agent bundle.tar bundle.pub ~/.ssh/ops 10.20.1.11:22 'ssh-ed25519 AAAA...' hello
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"os"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
)

//go:embed greeting.yml
var playbooks embed.FS

func main() {
	if len(os.Args) != 7 {
		log.Fatal("usage: agent BUNDLE BUNDLE-KEY SSH-KEY ADDRESS HOST-KEY GREETING")
	}
	args := os.Args[1:]
	if err := run(context.Background(), args[0], args[1], args[2], args[3], args[4], args[5]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, bundleFile, trustFile, keyFile, address, hostKey, greeting string) error {
	trust, err := os.ReadFile(trustFile)
	if err != nil {
		return err
	}
	layers, err := bundle.Open(bundleFile, trust)
	if err != nil {
		return err
	}
	defer layers.Close()
	content, err := agent.NewContent(playbooks, nil)
	if err != nil {
		return err
	}
	host, err := connect(ctx, keyFile, address, hostKey)
	if err != nil {
		return err
	}
	defer host.Close()
	return converge(ctx, host, agent.Run{
		Bundle:   layers,
		Content:  content,
		Playbook: "greeting.yml",
		Vars:     map[string]any{"greeting": greeting},
		Report:   func(e agent.Event) { fmt.Println(e.Type, e.Message) },
	})
}

func connect(ctx context.Context, keyFile, address, hostKey string) (*agent.Host, error) {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return nil, err
	}
	known, _, _, _, err := ssh.ParseAuthorizedKey([]byte(hostKey))
	if err != nil {
		return nil, err
	}
	return agent.Connect(ctx, agent.Endpoint{Address: address, User: "root", Signer: signer, HostKey: known})
}

// converge runs Ansible only if the host's receipt shows a need.
func converge(ctx context.Context, host *agent.Host, run agent.Run) error {
	owner := agent.Owner{Installation: "example", Resource: "greeting", Generation: 1, Epoch: 1}
	found, err := host.Inspect(ctx, owner, "")
	if err != nil {
		return err
	}
	wanted, err := run.Inputs()
	if err != nil {
		return err
	}
	if found.Inputs == wanted && len(found.Drift) == 0 {
		fmt.Println("nothing to do")
		return nil
	}
	if _, err := host.Preflight(ctx, agent.Needs{Bundle: run.Bundle}); err != nil {
		return err
	}
	return host.Converge(ctx, owner, run)
}
