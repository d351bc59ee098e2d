package etcd

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

func (c *cluster) claim(ctx context.Context, _ plan.Step) error { return c.Acquire(ctx) }

func (c *cluster) release(ctx context.Context, s plan.Step) error {
	var released []*service.Host
	for _, m := range c.membersOf(s) {
		m.logOut()
		released = append(released, m.Host)
	}
	if err := c.Release(ctx, released...); err != nil {
		return err
	}
	if err := c.RecordSpec(ctx); err != nil {
		return err
	}
	c.writePeers(ctx)
	return nil
}

func (c *cluster) move(ctx context.Context, m *member) error {
	return c.replaceAndReload(ctx, c.requestFor(m))
}

func (c *cluster) autoReplace(ctx context.Context, m *member) error {
	return c.replaceAndReload(ctx, c.successorOf(m))
}

// giveBack claims the successor. The unusable host is then unwanted, and is released as any such is.
func (c *cluster) giveBack(ctx context.Context, m *member) error {
	request := c.successorOf(m)
	err := c.record.Set(func(r *record) {
		r.GivenBack = givenBack{RequestID: c.Resource.Status.LastChangeRequest.ID, Machines: request.Avoid}
	})
	if err != nil {
		return err
	}
	cause := cmp.Or(m.Fault, m.Unfit, errors.New("the host has a member of another cluster"))
	m.Report(resource.EventFailed, cause.Error())
	return c.replaceAndReload(ctx, request)
}

func (c *cluster) replaceAndReload(ctx context.Context, request hosting.VMRequest) error {
	if err := c.Replace(ctx, request); err != nil {
		return err
	}
	return service.ErrReload
}

// observeSpares finds none for an unusable VM of the hosting command, which would make one unfit VM after another.
func (c *cluster) observeSpares(ctx context.Context, seen *plan.State) {
	for i, m := range c.members {
		givenUp := seen.IsGivenUp(seen.Members[i])
		if givenUp && m.Hosting == store.HostingCommand {
			seen.Members[i].HasSpare = true
			continue
		}
		if !givenUp && !seen.Members[i].Unusable() {
			continue
		}
		// A failure of the store ends the pass by itself.
		seen.Members[i].HasSpare, _ = store.Fetch(ctx, c.Store, func(tx *store.Tx) (bool, error) {
			return c.Hosting.HasSpare(tx, c.Resource, m.Claim, c.successorOf(m))
		})
	}
}

// successorOf describes the VM to take the place of an unusable one.
func (c *cluster) successorOf(m *member) hosting.VMRequest {
	request := c.requestFor(m)
	if given := c.record.Get().GivenBack; given.RequestID == c.Resource.Status.LastChangeRequest.ID {
		request.Avoid = slices.Clone(given.Machines)
	}
	if !slices.Contains(request.Avoid, m.MachineID) {
		request.Avoid = append(request.Avoid, m.MachineID)
	}
	return request
}
