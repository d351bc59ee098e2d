package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// A drain is an operation on a host, but only the service that holds the host knows whether it can spare it. So that
// service's pass answers. A drain that the pass has not carried out by its end is refused.

func (h *Host) readDrainRequest(tx *store.Tx) error {
	h.asked = store.Operation{}
	if h.MachineID == "" || h.pass.DryRun() {
		return nil
	}
	pending, err := tx.Operations(h.MachineID)
	for _, o := range pending {
		if o.Verb == api.VerbDrain || o.Verb == api.VerbUndrain {
			h.asked = o
		}
	}
	return err
}

// DrainAsked says that the service is to stop on the host, and then to call ConfirmDrain.
func (h *Host) DrainAsked() bool { return h.asked.Verb == api.VerbDrain }

// UndrainAsked says that a request waits for the service to work on the host again.
func (h *Host) UndrainAsked() bool { return h.asked.Verb == api.VerbUndrain }

// ConfirmDrain ends the request as a success. From then on the host is left alone. If an undrain has overtaken the
// request, it changes nothing.
func (h *Host) ConfirmDrain(ctx context.Context) error {
	return h.pass.Write(ctx, func(tx *store.Tx) error {
		pending, err := tx.Operations(h.MachineID)
		if err != nil || !slices.Contains(pending, h.asked) {
			return err
		}
		drained, err := tx.Get(h.MachineID)
		if err != nil {
			return err
		}
		drained.Status.Drained = true
		if err := tx.SetStatus(drained); err != nil {
			return err
		}
		return tx.EndOperation(h.asked.ID, resource.Reconciled, "")
	})
}

// ConfirmUndrain ends the request as a success. A pass that succeeds does so by itself.
func (h *Host) ConfirmUndrain(ctx context.Context) error {
	return h.answer(ctx, resource.Reconciled, "")
}

func (h *Host) answer(ctx context.Context, state resource.State, message string) error {
	err := h.pass.Write(ctx, func(tx *store.Tx) error { return tx.EndOperation(h.asked.ID, state, message) })
	if err != nil {
		return err
	}
	h.asked = store.Operation{}
	return nil
}

func (p *Pass) answerDrains(ctx context.Context, outcome error) error {
	for _, h := range p.hosts {
		var err error
		switch {
		case h.DrainAsked():
			message := fmt.Sprintf("%s was not drained: %s", h.Label(), h.whyNotDrained(outcome))
			err = h.answer(ctx, resource.UnableToReconcile, strings.ReplaceAll(message, "\n", "; "))
		case h.UndrainAsked() && outcome == nil:
			err = h.ConfirmUndrain(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) whyNotDrained(outcome error) error {
	r := h.pass.Resource
	if errors.Is(outcome, reconcile.ErrPaused) {
		return fmt.Errorf("%s is paused", r)
	}
	cannotSpare := fmt.Errorf("%s cannot do without it; to work on the host regardless, use `airlift pause`", r)
	return cmp.Or(h.DrainRefusal, outcome, cannotSpare)
}

func (h *Host) drained() error {
	return condition.New(condition.Drained, "the host is drained").
		WithRemedy("`airlift machine undrain %s` ends that", CommandWord(h.Machine.Name, h.Machine.ID))
}
