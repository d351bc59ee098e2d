package view

import (
	"slices"
	"strings"
)

// Tone is what a word of state says at a glance. A front end may give it a colour or a sign.
type Tone string

// The tones. Text that tells of no state is Plain.
const (
	Plain Tone = ""
	Good  Tone = "good"
	Busy  Tone = "busy"
	Wary  Tone = "wary"
	Bad   Tone = "bad"
)

// HasTone tells whether the cells of a column, or a field of that name, are words of state. No user's text is.
func HasTone(heading string) bool {
	return slices.Contains([]string{"STATE", "HEALTH", "ACCESS", "SEVERITY", "OUTCOME"}, strings.ToUpper(heading))
}

// ToneOf takes a state, a health, a severity, an outcome, an event's type or a log's level.
func ToneOf(text string) Tone {
	word, qualifier, _ := strings.Cut(text, " ")
	switch word {
	case "UnableToReconcile", "unhealthy", "fault", "Failed", "failed", "refused", "no-room", "error", "fatal", "panic":
		return Bad
	case "unknown", "warning", "warn", "Drift", "disabled", "expired", "revoked":
		return Wary
	case "Scheduled", "Reconciling":
		if strings.Contains(qualifier, "paused") {
			return Wary
		}
		return Busy
	case "Reconciled", "healthy", "active", "Done", "accepted":
		if qualifier != "" {
			return Wary
		}
		return Good
	}
	return Plain
}
