package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

// Selection is what the arguments of get ask for: all resources of some kinds, or some by name.
type Selection struct {
	// Kinds are in the order in which they are shown.
	Kinds resource.Kinds
	Named []Target
}

// Target is a resource as a user has named it.
type Target struct {
	Kind     resource.Kind
	NameOrID string
}

// ParseSelection reads KIND[,KIND...] [NAME...] or KIND/NAME... . A kind may be all, or GROUP-all.
func (a *App) ParseSelection(args []string) (Selection, error) {
	var s Selection
	if strings.Contains(args[0], "/") {
		return a.parseTargets(args)
	}
	for word := range strings.SplitSeq(args[0], ",") {
		kinds, err := a.kindsNamed(word)
		if err != nil {
			return s, err
		}
		s.addKinds(kinds...)
	}
	if len(args) > 1 && len(s.Kinds) > 1 {
		return s, errors.New("a name needs one kind; give several as KIND/NAME KIND/NAME")
	}
	for _, name := range args[1:] {
		s.Named = append(s.Named, Target{s.Kinds[0], name})
	}
	return s, nil
}

func (a *App) parseTargets(args []string) (Selection, error) {
	var s Selection
	for _, arg := range args {
		kindName, name, joined := strings.Cut(arg, "/")
		if !joined {
			return s, errors.New("give each resource as KIND/NAME, or one KIND and then only names")
		}
		kind, err := a.Kinds.Find(kindName)
		if err != nil {
			return s, err
		}
		s.addKinds(kind)
		s.Named = append(s.Named, Target{kind, name})
	}
	return s, nil
}

func (s *Selection) addKinds(kinds ...resource.Kind) {
	for _, kind := range kinds {
		if s.Kinds.Rank(kind.Name) < 0 {
			s.Kinds = append(s.Kinds, kind)
		}
	}
}

func (a *App) kindsNamed(word string) (resource.Kinds, error) {
	var kinds resource.Kinds
	for _, d := range a.Kinds {
		if word == "all" || d.Group != "" && word == d.Group+"-all" {
			kinds = append(kinds, d.Kind)
		}
	}
	if len(kinds) > 0 {
		return kinds, nil
	}
	kind, err := a.Kinds.Find(word)
	return resource.Kinds{kind}, err
}

// Select returns the resources, by kind and then by name. An empty folder is any.
func (a *App) Select(
	ctx context.Context,
	s Selection,
	folder string,
	selectors []string,
) ([]*resource.Resource, error) {
	selected := []*resource.Resource{}
	if len(s.Named) > 0 && len(selectors) > 0 {
		return nil, errors.New("give a name or --label, not both")
	}
	for _, target := range s.Named {
		r, err := a.Find(ctx, target.Kind.Name, target.NameOrID, folder)
		if err != nil {
			return nil, err
		}
		selected = append(selected, r)
	}
	if len(s.Named) > 0 {
		slices.SortStableFunc(
			selected,
			func(x, y *resource.Resource) int { return s.Kinds.Rank(x.Kind) - s.Kinds.Rank(y.Kind) },
		)
		return selected, nil
	}
	for _, kind := range s.Kinds {
		listed, err := a.List(ctx, kind, folder, client.Filter{Selectors: selectors})
		if err != nil {
			return nil, err
		}
		SortByName(listed)
		selected = append(selected, listed...)
	}
	return selected, nil
}
