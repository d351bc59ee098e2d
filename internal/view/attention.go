package view

import (
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

// Concerns returns all that asks for an operator in a resource's status, faults first. Beside its conditions, that is
// a pause, a drain, and a failure of which only the message tells.
func Concerns(r *resource.Resource) []condition.Condition {
	var concerns []condition.Condition
	hasFault := len(r.Status.Conditions) > 0 && r.Status.Conditions[0].Severity == condition.Fault
	if r.Status.State == resource.UnableToReconcile && !hasFault {
		concerns = append(concerns,
			condition.Condition{Severity: condition.Fault, Reason: condition.Failed, Message: r.Status.Message})
	}
	concerns = append(concerns, r.Status.Conditions...)
	if r.Status.Paused {
		message := "it is paused, so nothing on its hosts is changed or repaired"
		if len(r.Status.PendingSteps) > 0 {
			message += "; the next step would be " + r.Status.PendingSteps[0]
		}
		concerns = append(concerns, condition.Condition{
			Severity: condition.Warning, Reason: "Paused",
			Message: message, Remedy: "`airlift resume` ends that",
		})
	}
	if r.Status.Drained {
		concerns = append(concerns, condition.Condition{
			Severity: condition.Warning, Reason: condition.Drained,
			Message: "it is drained for maintenance", Remedy: "`airlift machine undrain` ends that",
		})
	}
	return concerns
}
