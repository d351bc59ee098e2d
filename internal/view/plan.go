package view

import (
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
)

// Plan tells what applying one resource would do. The page has no fields and no empty section.
func Plan(plan api.Plan) Page {
	verdict := "would be " + plan.Action
	switch admission.Action(plan.Action) {
	case admission.Unchanged:
		verdict = "is unchanged"
	case admission.Pruned:
		verdict = "would be deleted, since the input leaves it out"
	}
	stepsTitle := "Steps"
	if plan.Paused {
		stepsTitle += ", once it is resumed"
	}
	var obstacles Table
	for line := range strings.Lines(plan.Obstacle) {
		obstacles.Rows = append(obstacles.Rows, []string{strings.TrimSpace(line)})
	}
	var warnings Table
	for _, warning := range plan.Warnings {
		warnings.Rows = append(warnings.Rows, []string{warning})
	}
	sections := []Section{
		{Title: "Fields", Table: changeTable(plan.Changes)},
		{Title: "Machines to claim", Table: claimTable(plan.Claims)},
		{Title: stepsTitle, Steps: plan.Steps},
		{Title: "Warnings", Table: warnings},
		{Title: "It would then wait", Table: obstacles},
	}
	return Page{
		Title:    fmt.Sprintf("%s %q %s", plan.Kind, plan.Name, verdict),
		Sections: slices.DeleteFunc(sections, Section.Empty),
	}
}

func changeTable(changes []api.FieldChange) Table {
	var rows [][]string
	for _, c := range changes {
		switch {
		case c.Secret:
			rows = append(rows, []string{"~ " + c.Path, "(secret)"})
		case c.From == nil:
			rows = append(rows, []string{"+ " + c.Path, string(c.To)})
		case c.To == nil:
			rows = append(rows, []string{"- " + c.Path, string(c.From)})
		default:
			rows = append(rows, []string{"~ " + c.Path, string(c.From) + " -> " + string(c.To)})
		}
	}
	return Table{Rows: rows}
}

func claimTable(claims []api.Claim) Table {
	var rows [][]string
	for _, c := range claims {
		if c.Instance == "" {
			rows = append(rows, []string{claimedVM(c)})
		} else {
			rows = append(rows, []string{"instance " + c.Instance, claimedVM(c)})
		}
	}
	return Table{Rows: rows}
}

func claimedVM(c api.Claim) string {
	if c.Machine == "" {
		return "a new VM from the hosting command"
	}
	addresses := []string{c.PrivateIPv4, c.PublicIPv4}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
	return fmt.Sprintf("%s (%s)", c.Machine, strings.Join(addresses, ", "))
}
