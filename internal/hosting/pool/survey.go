package pool

import (
	"cmp"
	"errors"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// survey is what the store has to say about a resource's requests.
type survey struct {
	who      hosting.Claimant
	requests []hosting.VMRequest
	// subnets are by key.
	subnets map[string]subnet
	// chosen has the Machines that requests name, by MachineID, unless the claimant may not read them.
	chosen   map[string]*resource.Resource
	spreadBy string
	// held counts the Machines that the resource has and keeps, for each value of that label.
	held map[string]int
}

// subnet has its Machines divided by whether the claimant has the right to them.
type subnet struct {
	name            string
	allowed, denied []*resource.Resource
}

func (s survey) subnetOf(request hosting.VMRequest) subnet {
	return s.subnets[resource.Key(request.SubnetID)]
}

func readSurvey(tx *store.Tx, who hosting.Claimant, requests []hosting.VMRequest) (survey, error) {
	s := survey{
		who:      who,
		requests: requests,
		subnets:  map[string]subnet{},
		chosen:   map[string]*resource.Resource{},
		held:     map[string]int{},
	}
	for _, request := range requests {
		s.spreadBy = cmp.Or(s.spreadBy, request.SpreadBy)
		if err := s.readSubnet(tx, resource.Key(request.SubnetID)); err != nil {
			return survey{}, err
		}
		if err := s.readChosen(tx, request.MachineID); err != nil {
			return survey{}, err
		}
	}
	if err := s.readHeld(tx); err != nil {
		return survey{}, err
	}
	return s, nil
}

func (s survey) readSubnet(tx *store.Tx, key string) error {
	if _, known := s.subnets[key]; known {
		return nil
	}
	stored, err := tx.Get(key)
	if err != nil {
		return err
	}
	neighbours, err := tx.Referrers(key)
	if err != nil {
		return err
	}
	found := subnet{name: stored.Metadata.Name}
	for _, r := range neighbours {
		switch {
		case r.Kind != machine.Kind:
		case s.who.MayClaim(r):
			found.allowed = append(found.allowed, r)
		default:
			found.denied = append(found.denied, r)
		}
	}
	s.subnets[key] = found
	return nil
}

func (s survey) readChosen(tx *store.Tx, id string) error {
	if id == "" {
		return nil
	}
	r, err := tx.Get(id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if r.Kind == machine.Kind && s.who.MayRead(r) {
		s.chosen[id] = r
	}
	return nil
}

func (s survey) readHeld(tx *store.Tx) error {
	if s.spreadBy == "" {
		return nil
	}
	allocations, err := hosting.Allocations(tx, s.who.Resource)
	if err != nil {
		return err
	}
	for _, allocation := range allocations {
		if allocation.Retired || allocation.Machine == nil {
			continue
		}
		if value, labelled := allocation.Machine.Labels[s.spreadBy]; labelled {
			s.held[value]++
		}
	}
	return nil
}
