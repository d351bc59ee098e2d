package console

import (
	"cmp"
	"net/url"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
)

// Site is what the console shows beyond the kinds' descriptors. Each part is optional.
type Site struct {
	// Kinds are in the order of the menu.
	Kinds []KindPages
	// Guide returns the first steps for an installation that has no service yet.
	Guide func(*Visit) ([]Step, error)
	// Overview returns blocks that follow the services on the first page.
	Overview func(*Visit) ([]Block, error)
}

// KindPages adds to the pages of one kind. All but Kind is optional.
type KindPages struct {
	Kind string
	// Noun is for the middle of a sentence, and Title is that of the list. Section groups lists in the menu.
	Noun, Title, Section string
	// About says what the kind is for.
	About string
	// Claimable gives the list a filter for those that are free.
	Claimable bool
	Hints     func(*Visit) (form.Hints, error)
	// Blank fills in what the form for a new one begins with.
	Blank func(*resource.Resource)
	// Panels stand in for the view's sections and the list of what refers to the resource.
	Panels  func(*Visit, *resource.Resource) ([]Block, error)
	Tabs    []Tab
	Actions []Action

	descriptor registry.Descriptor
}

// Tab is a further page of a resource.
type Tab struct {
	Name, Title string
	Needs       access.Action
	Live        bool
	Blocks      func(*Visit, *resource.Resource) ([]Block, error)
}

// Action is something to do to a resource, on a page that first explains it. It has one of Edit and Run.
type Action struct {
	Name, Title string
	Needs       access.Action
	// Prominent gives it a button. The others are in a menu.
	Prominent bool
	// Offered, if set, tells whether it makes sense for the resource now.
	Offered func(*resource.Resource) bool
	// Explanation says what will happen.
	Explanation string
	Fields      func(*Visit, *resource.Resource) ([]form.Field, error)
	// Losses, if set, returns the data that would be destroyed. With any, the visitor must type the resource's name.
	Losses func(*resource.Resource) []string
	// Edit changes the resource. The visitor sees the plan for that, and may then apply it.
	Edit func(*resource.Resource, url.Values) error
	// Run may return a page with its result. Otherwise the visitor returns to the resource.
	Run func(*Visit, *resource.Resource, url.Values) (*Page, error)
}

func completePages(kinds registry.Descriptors, given []KindPages) []KindPages {
	pages := slices.DeleteFunc(slices.Clone(given), func(p KindPages) bool { return kinds.Named(p.Kind).Name == "" })
	for _, kind := range kinds {
		if !slices.ContainsFunc(pages, func(p KindPages) bool { return p.Kind == kind.Name }) {
			pages = append(pages, KindPages{Kind: kind.Name})
		}
	}
	for i := range pages {
		p := &pages[i]
		p.descriptor = kinds.Named(p.Kind)
		p.Noun = cmp.Or(p.Noun, p.Kind)
		p.Title = cmp.Or(p.Title, p.Kind)
		p.Section = cmp.Or(p.Section, "More")
		p.Tabs = slices.Concat([]Tab{summaryTab()}, p.Tabs, commonTabs(p.descriptor))
		p.Actions = withCommonActions(p.Actions, kinds, p.descriptor)
	}
	return pages
}

func (p KindPages) url() string { return "/r/" + p.descriptor.Segment }
