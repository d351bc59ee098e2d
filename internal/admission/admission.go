// Package admission decides whether a change is accepted, and stores it if so.
package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// maxListedProblems bounds the message of a Refusal.
const maxListedProblems = 1000

// Reason is the class of a Refusal.
type Reason int

// The reasons to refuse.
const (
	Invalid Reason = iota
	NotFound
	Protected
	InUse
	Outdated
	Forbidden
)

// Refusal is a change that breaks a rule. Nothing of it was stored.
type Refusal struct {
	Reason Reason
	// Message has one line for each broken rule.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a *Refusal.
func Refuse(reason Reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

// Service admits changes.
type Service struct {
	Store *store.Store
	// Rules are by kind.
	Rules map[string]Rules
	// Accepted is told of each stored change.
	Accepted func(*resource.Resource)

	turns turns
}

// Submission is one or more resources, accepted together or not at all.
type Submission struct {
	Resources []*resource.Resource
	User      resource.Actor
	// Whole says that each resource is complete, as in a manifest: an absent list is empty.
	Whole bool
	// IfMatch, unless 0, is the generation that the resource must have.
	IfMatch int64
	// OnlyNew says that the resource must not exist yet. Like IfMatch, it is about the first one.
	OnlyNew bool
	// Prune, if set, also deletes what the resources leave out.
	Prune *api.Prune

	results *Results
	// trial is set while the submission is only tried.
	trial *trial
}

// Action says what a submission did to one resource.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Pruned    Action = "pruned"
)

// Outcome is what became of one resource. Old is what it replaced, or nil.
type Outcome struct {
	Action   Action
	Old, New *resource.Resource
}

// Submit stores the submission, and returns the outcome for each resource and then for each child of a
// transaction, and for each that is pruned. On success the resources are as stored, with their ids and their requests.
func (s *Service) Submit(ctx context.Context, sub Submission) (outcomes []Outcome, err error) {
	sub, err = s.Prepare(ctx, sub)
	if err != nil {
		return nil, err
	}
	if outcomes, done, err := s.try(ctx, sub); done {
		return outcomes, err
	}
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		outcomes, err = s.SubmitIn(tx, sub)
		return err
	})
	return outcomes, err
}

// SubmitIn is Submit as a part of a larger transaction, which must be rolled back on an error.
// A submission with slow checks must come from Prepare.
func (s *Service) SubmitIn(tx *store.Tx, sub Submission) ([]Outcome, error) {
	rights, err := access.Of(tx, sub.User)
	if err != nil {
		return nil, err
	}
	if sub.results == nil {
		sub.results = &Results{}
	}
	b := &batch{
		Service:    s,
		Submission: sub,
		tx:         tx,
		rights:     rights,
		admitted:   map[string]Action{},
		refused:    map[[2]string]bool{},
		targets:    map[string]map[string][]*resource.Resource{},
	}
	all := b.unpackGroups()
	if sub.trial != nil {
		sub.trial.children = b.children
	}
	if len(all) > resource.MaxSubmission {
		return nil, Refuse(Invalid, "the request has %d resources; %d is the most", len(all), resource.MaxSubmission)
	}
	outcomes := make([]Outcome, len(all))
	problems := make([][]string, len(all))
	listed := 0
	for _, i := range dependencyOrder(tx.Kinds(), all) {
		if err := tx.Err(); err != nil {
			return nil, err
		}
		r := all[i]
		if err := sub.trial.save(r); err != nil {
			return nil, err
		}
		change := &Change{New: r, Tx: tx, Whole: sub.Whole, Rights: rights, Results: sub.results}
		action, err := b.admit(change)
		outcomes[i] = Outcome{Action: action, Old: change.Old, New: r}
		if errors.Is(err, errRefused) && sub.trial == nil {
			b.refused[[2]string{r.Kind, r.Metadata.Name}] = true
			b.refused[[2]string{r.Kind, r.Key()}] = true
		} else if err != nil {
			return nil, err
		}
		for _, problem := range change.Problems {
			if listed < maxListedProblems {
				problems[i] = append(problems[i], fmt.Sprintf("%s: %s", r, problem))
				listed++
			}
		}
		if listed == maxListedProblems {
			break // the rest would hold the write lock for nothing
		}
	}
	if len(b.refused) > 0 {
		return nil, &Refusal{b.reason, strings.Join(slices.Concat(problems...), "\n")}
	}
	if sub.Prune == nil {
		return outcomes, nil
	}
	pruned, err := b.prune()
	return append(outcomes, pruned...), err
}

// dependencyOrder returns the indexes of resources, each after those that it may refer to.
func dependencyOrder(kinds resource.Kinds, resources []*resource.Resource) []int {
	parents := map[string]string{}
	for _, r := range resources {
		if r.Kind == resource.KindFolder {
			parents[strings.ToLower(r.Metadata.Name)] = r.Metadata.FolderID
			parents[r.Key()] = r.Metadata.FolderID
		}
	}
	order := make([]int, len(resources))
	depths := make([]int, len(resources))
	for i, r := range resources {
		order[i] = i
		if r.Kind != resource.KindFolder {
			continue
		}
		// The bound ends a cycle, which is refused later.
		for at := r.Metadata.FolderID; at != "" && depths[i] <= resource.MaxFolderDepth; depths[i]++ {
			at = parents[strings.ToLower(at)]
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(kinds.Rank(resources[a].Kind)-kinds.Rank(resources[b].Kind), depths[a]-depths[b])
	})
	return order
}
