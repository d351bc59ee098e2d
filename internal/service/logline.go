package service

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosts"
)

// logLine turns a line of a structured log into its message, followed by its fields as KEY=VALUE.
func logLine(machine string, entry hosts.JournalEntry) api.LogLine {
	line := api.LogLine{Time: entry.Time, Machine: machine, Level: syslogLevel(entry.Priority), Message: entry.Message}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(entry.Message), &fields) != nil || fields["msg"] == nil || fields["level"] == nil {
		return line
	}
	line.Level = unquoted(fields["level"])
	words := []string{unquoted(fields["msg"])}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch key {
		case "level", "msg", "ts", "caller", "logger":
		case "token", "password":
			words = append(words, key+"=(hidden)")
		default:
			words = append(words, key+"="+fieldValue(fields[key]))
		}
	}
	line.Message = strings.Join(words, " ")
	return line
}

// fieldValue keeps the quotes only of a text that needs them.
func fieldValue(value json.RawMessage) string {
	text := unquoted(value)
	if text == "" || strings.ContainsAny(text, " \n\"") {
		return string(value)
	}
	return text
}

func unquoted(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func syslogLevel(priority int) string {
	const warning, debug = 4, 7
	switch {
	case priority < warning:
		return "error"
	case priority == warning:
		return "warn"
	case priority == debug:
		return "debug"
	}
	return "info"
}
