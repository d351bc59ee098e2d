package sim

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/service/addon"
)

// playbookTime is what a run takes.
const playbookTime = 2 * time.Second

// Preflight implements hosts.Host.
func (c *Conn) Preflight(ctx context.Context, needs agent.Needs) (agent.Facts, error) {
	var facts agent.Facts
	err := c.Look(ctx, func() error {
		m := c.machine
		facts = agent.Facts{OS: "Simulated Linux", Architecture: "amd64", Identity: m.Name}
		switch {
		case m.Unfit != "":
			return operatorError{errors.New(m.Unfit)}
		case needs.Address.IsValid() && !m.Has(needs.Address.String()):
			return operatorError{fmt.Errorf("no interface has the address %s", needs.Address)}
		}
		return nil
	})
	if err != nil && !errors.Is(err, agent.ErrNeedsOperator) {
		return agent.Facts{}, err
	}
	return facts, err
}

// Inspect implements hosts.Host.
func (c *Conn) Inspect(ctx context.Context, owner agent.Owner, probe hosts.Script) (agent.Inspection, error) {
	var found agent.Inspection
	err := c.Look(ctx, func() (err error) {
		m := c.machine
		found.Mark = m.mark
		if err := m.admits(owner); err != nil {
			return err
		}
		found.Inputs = m.inputs
		if m.inputs != "" {
			found.Drift = slices.Clone(m.Drift)
		}
		found.Probe, err = m.run(probe)
		return err
	})
	if err != nil && !errors.Is(err, agent.ErrNeedsOperator) {
		return agent.Inspection{}, err
	}
	return found, err
}

// Query implements hosts.Host.
func (c *Conn) Query(ctx context.Context, script hosts.Script) (string, error) {
	var output string
	err := c.Look(ctx, func() (err error) {
		output, err = c.machine.run(script)
		return err
	})
	if err != nil {
		return "", err
	}
	return output, nil
}

// Exec implements hosts.Host.
func (c *Conn) Exec(ctx context.Context, owner agent.Owner, script hosts.Script) (string, error) {
	var output string
	err := c.changeAs(ctx, owner, script.Name, func(m *Machine) (err error) {
		owner.Generation = m.mark.Generation
		m.mark = owner
		output, err = m.run(script)
		return err
	})
	if err != nil {
		return "", err
	}
	return output, nil
}

// QueryTo implements hosts.Host.
func (c *Conn) QueryTo(ctx context.Context, script hosts.Script, to io.Writer) error {
	output, err := c.Query(ctx, script)
	if err != nil {
		return err
	}
	return c.transfer(ctx, to, strings.NewReader(output))
}

// transferPiece makes even a simulated snapshot come in several.
const transferPiece = 32

// transfer takes the machine's TransferTime for about five pieces, and stalls while its link is cut.
func (c *Conn) transfer(ctx context.Context, to io.Writer, from io.Reader) error {
	for {
		if _, err := io.CopyN(to, from, transferPiece); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var whole, outage time.Duration
		c.world.Do(func() {
			whole = c.machine.TransferTime
			outage = time.Until(c.machine.cutUntil)
		})
		if err := sleep(ctx, max(whole/5, min(outage, silenceLimit))); err != nil {
			return err
		}
		if outage > silenceLimit || hosts.IsClosed(c) {
			return errConnectionLost
		}
	}
}

// ExecTo implements hosts.Host.
func (c *Conn) ExecTo(ctx context.Context, owner agent.Owner, script hosts.Script, to io.Writer) error {
	output, err := c.Exec(ctx, owner, script)
	if err != nil {
		return err
	}
	_, err = io.WriteString(to, output)
	return err
}

// Push implements hosts.Host. The directory that it returns holds nothing.
func (c *Conn) Push(ctx context.Context, owner agent.Owner, _ *bundle.Bundle, layer agent.LayerRef) (string, error) {
	err := c.changeAs(ctx, owner, "push "+layer.Name, func(*Machine) error { return nil })
	return "/layers/" + layer.Name, err
}

func (m *Machine) run(script hosts.Script) (string, error) {
	switch script.Name {
	case "":
		return "", nil
	case "hosts/existing_install":
		return m.Existing, nil
	case "hosts/try_port":
		port, _ := strconv.Atoi(script.Vars["port"])
		if target := m.world.MachineAt(script.Vars["address"]); target == nil || !target.lets(port) {
			return "closed\n", nil
		}
		return "open\n", nil
	case "hosts/logs":
		return m.logs(script), nil
	case "hosts/facts":
		return "the facts of " + m.Name + "\n", nil
	case "hosts/journal":
		return "the journal of " + script.Vars["unit"] + "\n", nil
	}
	owner, _, _ := strings.Cut(script.Name, "/")
	program, err := m.world.program(owner)
	if err != nil {
		return "", err
	}
	return program.Run(m, script)
}

func (c *Conn) changeAs(ctx context.Context, owner agent.Owner, what string, effect func(*Machine) error) error {
	return c.Change(ctx, what, func() error {
		if err := c.machine.admits(owner); err != nil {
			return err
		}
		return effect(c.machine)
	})
}

// Converge implements hosts.Host. It is two calls, so that a fault can leave a host marked and without a receipt.
func (c *Conn) Converge(ctx context.Context, owner agent.Owner, run agent.Run) error {
	inputs, err := run.Inputs()
	if err != nil {
		return err
	}
	err = c.changeAs(ctx, owner, "begin "+run.Playbook, func(m *Machine) error {
		m.mark = owner
		m.inputs = ""
		return nil
	})
	if err != nil {
		return err
	}
	if err := sleep(ctx, playbookTime); err != nil {
		return err
	}
	return c.changeAs(ctx, owner, "finish "+run.Playbook, func(m *Machine) error {
		if err := m.converge(run); err != nil {
			return err
		}
		m.mark = owner
		m.inputs = inputs
		m.Drift = nil
		return nil
	})
}

func (m *Machine) converge(run agent.Run) error {
	if m.PlaybookFails {
		return &agent.TaskError{Task: "Write the configuration", Message: "no space left on device"}
	}
	program, err := m.world.program(strings.TrimSuffix(run.Playbook, ".yml"))
	if err != nil {
		return err
	}
	for _, port := range m.addonPorts {
		delete(m.Listeners, port.Port)
	}
	m.addonPorts = nil
	addons, _ := run.Vars["airlift_addons"].([]addon.Installation)
	for _, installed := range addons {
		m.addonPorts = append(m.addonPorts, installed.Ports...)
	}
	for _, port := range m.addonPorts {
		m.Listeners[port.Port] = WebServer(nil)
	}
	return program.Converge(m, run)
}

// Mark implements hosts.Host.
func (c *Conn) Mark(ctx context.Context, owner agent.Owner) error {
	return c.changeAs(ctx, owner, "mark", func(m *Machine) error {
		m.mark = owner
		return nil
	})
}

// Reclaim implements hosts.Host.
func (c *Conn) Reclaim(ctx context.Context, owner agent.Owner) error {
	return c.Change(ctx, "reclaim", func() error {
		m := c.machine
		if err := m.admits(owner); errors.Is(err, agent.ErrOtherOwner) {
			return err
		}
		m.mark.Generation = 0
		m.mark.Epoch = 0
		return nil
	})
}

// Release implements hosts.Host.
func (c *Conn) Release(ctx context.Context, owner agent.Owner, _ *bundle.Bundle) error {
	return c.changeAs(ctx, owner, "release", func(m *Machine) error {
		if !m.Marked() {
			return nil
		}
		for _, p := range c.world.programs {
			p.Release(m)
		}
		m.empty()
		return nil
	})
}

// Upload implements hosts.Host.
func (c *Conn) Upload(ctx context.Context, path string, content io.Reader) error {
	var data bytes.Buffer
	if err := c.transfer(ctx, &data, content); err != nil {
		return err
	}
	return c.Change(ctx, "upload "+path, func() error {
		c.machine.Uploads[path] = data.Bytes()
		return nil
	})
}

// Session implements hosts.Host.
func (c *Conn) Session(ctx context.Context) (string, error) {
	return c.session, c.Look(ctx, func() error { return nil })
}

// EndSession implements hosts.Host.
func (c *Conn) EndSession(ctx context.Context, session string) error {
	return c.Change(ctx, "end session "+session, func() error {
		for _, other := range c.machine.connections {
			if other.session == session {
				other.end()
			}
		}
		return nil
	})
}

// WebServer is a listener that answers one request with 200, over TLS if it has a certificate.
func WebServer(certificate *tls.Certificate) func(net.Conn) {
	return func(raw net.Conn) {
		defer raw.Close()
		conn := raw
		if certificate != nil {
			config := &tls.Config{Certificates: []tls.Certificate{*certificate}, SessionTicketsDisabled: true}
			conn = tls.Server(raw, config)
		}
		// A pipe has no buffer, so two ends that both write would otherwise wait for each other for ever.
		_ = raw.SetDeadline(time.Now().Add(time.Second))
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		}
	}
}
