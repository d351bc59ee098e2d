package etcd

import (
	"context"
	"errors"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/service"
)

// mostClaims allows for one more try after each release, in the largest cluster.
const mostClaims = 16

// executor turns a planned step into one for the driver. It says what is done, how often, and where a failure goes.
// Most failures show in the next observation, and the pass goes on with what else it can do.
type executor func(*cluster, plan.Step) service.Step

// These are the shapes of a step's work: on one of its members, or on the whole step.
type (
	memberWork func(*cluster, context.Context, *member) error
	stepWork   func(*cluster, context.Context, plan.Step) error
)

// executors has a row for each of the planner's actions. Package plan has each one's text, what the record commits to
// before it, and its expected effect.
func executors() map[plan.Action]executor {
	return map[plan.Action]executor{
		plan.Claim:          onPool((*cluster).claim),
		plan.GiveBack:       maintenance(onMember((*cluster).giveBack)),
		plan.Release:        onPool((*cluster).release),
		plan.Prepare:        onEachHost((*cluster).prepare),
		plan.Mark:           onEachHost((*cluster).mark),
		plan.Bootstrap:      onEachHost((*cluster).bootstrap),
		plan.Start:          onEachHost((*cluster).start),
		plan.Restart:        onEachHost((*cluster).restart),
		plan.EnableAuth:     onEachHost((*cluster).enableAuth),
		plan.OpenClientPort: thenWritePeers(onEachHost((*cluster).openClientPort)),

		plan.AddLearner:         reconfiguration(throughOtherVoter, addLearner),
		plan.StartLearner:       onEachHost((*cluster).startLearner),
		plan.Promote:            advancing(reconfiguration(throughOtherVoter, promote)),
		plan.TransferLeadership: reconfiguration(throughItself, transferLeadership),
		plan.Remove:             advancing(reconfiguration(throughOtherVoter, remove)),

		plan.FixOwnership: onEachHost((*cluster).fixOwnership),
		plan.RestartHung:  onEachHost((*cluster).restartHung),
		plan.Rebuild:      onEachHost((*cluster).rebuild),
		plan.AutoReplace:  maintenance(onMember((*cluster).autoReplace)),

		plan.Drain:         endingThePass(onMember((*cluster).drain)),
		plan.Undrain:       onEachHost((*cluster).undrain),
		plan.Reboot:        onEachHost((*cluster).reboot),
		plan.Readdress:     maintenance(onMember((*cluster).readdress)),
		plan.UpdatePeerURL: thenWritePeers(reconfiguration(throughAnyVoter, updatePeerURL)),

		plan.ClearCorruptAlarm:  maintenance(onMember(clearAlarm(AlarmCorrupt))),
		plan.SetPassword:        maintenance(onMember((*cluster).setPassword)),
		plan.Snapshot:           maintenance(inBackground((*cluster).requestedSnapshot)),
		plan.ScheduledSnapshot:  maintenance(inBackground((*cluster).scheduledSnapshot)),
		plan.PreUpgradeSnapshot: maintenance(inBackground((*cluster).preUpgradeSnapshot)),
		plan.Upgrade:            maintenance(onMember((*cluster).upgrade)),
		plan.RotateCA:           maintenance((*cluster).rotateCA),
		plan.RetireCA:           maintenance((*cluster).retireCA),
		plan.Move:               maintenance(onMember((*cluster).move)),
		plan.Compact:            maintenance(inBackground((*cluster).compact)),
		plan.Defragment:         maintenance(inBackground((*cluster).defragment)),
		plan.ClearAlarm:         maintenance(onMember(clearAlarm(AlarmNoSpace))),
		plan.Drill:              drilling,
		plan.ClearDrill:         onEachHost((*cluster).clearDrill),

		plan.SaveSurvivor:   maintenance(inBackground((*cluster).saveSurvivor)),
		plan.CheckSnapshot:  maintenance((*cluster).checkSnapshot),
		plan.Evacuate:       maintenance((*cluster).evacuate),
		plan.UploadSnapshot: maintenance(inBackground((*cluster).uploadSnapshot)),
		plan.RemoveUpload:   onEachHost((*cluster).removeUpload),
		plan.StageRestore:   maintenance(onMember((*cluster).stageRestore)),
		plan.StopOldMember:  onEachHost((*cluster).stopOldMember),
		plan.StartRestored:  onEachHost((*cluster).startRestored),
	}
}

// StepNames lists the stable names of a cluster's steps.
func StepNames() []string {
	var names []string
	for _, action := range plan.Actions() {
		names = append(names, string(action))
	}
	return names
}

// executable stores what the step commits the cluster to, before anything of the step is done.
func (c *cluster) executable(s plan.Step) service.Step {
	step := executors()[s.Action](c, s)
	step.Name = string(s.Action)
	step.Text = s.String()
	run := step.Run
	step.Run = func(ctx context.Context) error {
		if err := c.recordState(c.seen.CommittedTo(s)); err != nil {
			return err
		}
		return run(ctx)
	}
	return step
}

func (c *cluster) membersOf(s plan.Step) []*member {
	return c.membersWhere(func(m plan.Member) bool { return s.Has(m.Key) })
}

// onMember is for a step that has exactly one.
func onMember(work memberWork) stepWork {
	return func(c *cluster, ctx context.Context, s plan.Step) error {
		return work(c, ctx, c.member(s.Members[0].Key))
	}
}

// onPool is for claims and releases. Their error ends the pass.
func onPool(work stepWork) executor {
	return func(c *cluster, s plan.Step) service.Step {
		return service.Step{
			Limit: service.Limit{Times: mostClaims},
			Run:   func(ctx context.Context) error { return work(c, ctx, s) },
		}
	}
}

// endingThePass is for a step whose failure is the answer to a request.
func endingThePass(work stepWork) executor {
	return func(c *cluster, s plan.Step) service.Step {
		return service.Step{Run: func(ctx context.Context) error { return work(c, ctx, s) }}
	}
}

// onEachHost works on the step's hosts at once, and on each only once in a pass. A failure is that host's fault.
func onEachHost(work memberWork) executor {
	return func(c *cluster, s plan.Step) service.Step {
		text := s.Action.On("it")
		step := service.Step{GiveUp: func(key string) { c.member(key).Fault = service.NoEffect(text) }}
		for _, m := range s.Members {
			step.Targets = append(step.Targets, m.Key)
		}
		step.Run = func(ctx context.Context) error {
			parallel.Each(c.membersOf(s), func(m *member) error {
				if err := work(c, ctx, m); err != nil {
					m.Fault = stepFailed(text, err)
				}
				return nil
			})
			return nil
		}
		return step
	}
}

// maintenance allows a step twice in a pass. A failure holds up all other maintenance but the scheduled snapshot.
func maintenance(work stepWork) executor {
	return func(c *cluster, s plan.Step) service.Step {
		run := func(ctx context.Context) error {
			err := work(c, ctx, s)
			if ended := c.Err(); ended != nil {
				return ended
			}
			if err == nil || errors.Is(err, service.ErrReload) {
				// A job's failure is no error of its step. Snapshots go on whatever else is wrong, and mend nothing.
				if c.maintenanceFault == nil && s.Action != plan.ScheduledSnapshot {
					c.Advanced()
				}
				return err
			}
			c.maintenanceFault = errors.Join(c.maintenanceFault, stepFailed(s.String(), err))
			return nil
		}
		giveUp := func(string) { c.maintenanceFault = service.NoEffect(s.String()) }
		return service.Step{Run: run, Limit: service.Limit{Times: 2}, GiveUp: giveUp}
	}
}

func thenWritePeers(execute executor) executor {
	return followedBy(execute, func(c *cluster, ctx context.Context, _ plan.Step) error {
		c.writePeers(ctx)
		return nil
	})
}

// advancing counts a change of membership that has succeeded as lasting progress.
func advancing(execute executor) executor {
	return followedBy(execute, func(c *cluster, _ context.Context, s plan.Step) error {
		if c.member(s.Members[0].Key).lastFailure[s.Action] == nil {
			c.Advanced()
		}
		return nil
	})
}

func followedBy(execute executor, next stepWork) executor {
	return func(c *cluster, s plan.Step) service.Step {
		step := execute(c, s)
		run := step.Run
		step.Run = func(ctx context.Context) error {
			if err := run(ctx); err != nil {
				return err
			}
			return next(c, ctx, s)
		}
		return step
	}
}

func stepFailed(text string, cause error) error {
	return condition.New(condition.StepFailed, "%s failed: %w", text, cause)
}
