package sim

import (
	"context"
	"encoding/json"
	"fmt"

	"airlift.example/airlift/internal/hosting/protocol"
)

// Cloud is what stands behind a simulated hosting command. Use it only under the world's lock.
type Cloud struct {
	world *World
	made  int
	// VMs are by claim id.
	VMs map[string]*Machine
	// Addresses holds each floating IP by its id, and Routes the machine to which it leads by its address.
	Addresses map[string]string
	Routes    map[string]*Machine
}

func newCloud(w *World) *Cloud {
	return &Cloud{world: w, VMs: map[string]*Machine{}, Addresses: map[string]string{}, Routes: map[string]*Machine{}}
}

// call lets a fault strike the request or the reply.
func (c *Cloud) call(ctx context.Context, from *process, request protocol.Request) (reply protocol.Reply, err error) {
	if err := c.travel(ctx, from); err != nil {
		return reply, err
	}
	c.world.Do(func() {
		if request.Action == protocol.LookUp {
			reply.State = c.stateOf(request.ClaimID)
			return
		}
		err = c.world.change("cloud: "+request.Action, func() (err error) {
			reply, err = c.act(request)
			return err
		})
	})
	if lost := c.travel(ctx, from); lost != nil {
		return protocol.Reply{}, lost
	}
	return reply, err
}

func (c *Cloud) travel(ctx context.Context, from *process) error {
	var hangs bool
	c.world.Do(func() { hangs = c.world.atMessage(ctx, from, nil) })
	if hangs {
		return hang(ctx)
	}
	return sleep(ctx, roundTrip)
}

func (c *Cloud) stateOf(claimID string) string {
	if vm := c.VMs[claimID]; vm != nil && c.world.Machine(vm.Name) != nil {
		return protocol.Present
	}
	return protocol.Gone
}

func (c *Cloud) act(request protocol.Request) (reply protocol.Reply, err error) {
	id := request.ClaimID
	switch request.Action {
	case protocol.Create:
		return c.create(request)
	case protocol.Release:
		if vm := c.VMs[id]; vm != nil {
			for _, p := range c.world.programs {
				p.Release(vm)
			}
			vm.Destroy()
		}
		delete(c.VMs, id)
	case protocol.AllocateIP:
		if c.Addresses[id] == "" {
			c.made++
			c.Addresses[id] = fmt.Sprint("203.0.113.", 100+c.made)
		}
		reply.PublicIPv4 = c.Addresses[id]
	case protocol.AttachIP:
		c.Routes[c.Addresses[id]] = c.VMs[request.VMClaimID]
	case protocol.DetachIP:
		if vm := c.VMs[request.VMClaimID]; vm == nil || c.Routes[c.Addresses[id]] == vm {
			delete(c.Routes, c.Addresses[id])
		}
	case protocol.ReleaseIP:
		delete(c.Routes, c.Addresses[id])
		delete(c.Addresses, id)
	}
	return reply, nil
}

func (c *Cloud) create(request protocol.Request) (reply protocol.Reply, err error) {
	vm := c.VMs[request.ClaimID]
	if vm == nil {
		c.made++
		vm = c.world.AddMachine(fmt.Sprint("cloud-", c.made), fmt.Sprint("10.20.1.", 100+c.made))
		c.VMs[request.ClaimID] = vm
	}
	text := fmt.Sprintf(`{"privateIpv4": %q, "ssh": {"privateKeyId": "ops"}}`, vm.Address)
	err = json.Unmarshal([]byte(text), &reply)
	return reply, err
}
