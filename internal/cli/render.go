package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"airlift.example/airlift/internal/view"
)

// Printable keeps users' and hosts' text from moving the cursor or forging a line.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// WriteTable aligns a table's columns.
func WriteTable(w io.Writer, table view.Table) error { return writeRows(w, "", tableRows(table)) }

// cell is a text with its tone.
type cell struct {
	text string
	tone view.Tone
}

func plainRow(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = text
	}
	return row
}

// cellUnder gives the value of a column or a field its tone.
func cellUnder(name, text string) cell {
	if view.HasTone(name) {
		return cell{text, view.ToneOf(text)}
	}
	return cell{text: text}
}

// writePage sets the sections apart by empty lines.
func writePage(w io.Writer, page view.Page) error { return writeSections(w, page, "\n", "  ") }

// writeCompactPage indents the sections instead, for a page that is one of several.
func writeCompactPage(w io.Writer, page view.Page) error { return writeSections(w, page, "  ", "    ") }

func writeSections(w io.Writer, page view.Page, beforeTitle, indent string) error {
	fmt.Fprintln(w, paint(w, heading, Printable(page.Title)))
	var fields [][]cell
	for _, field := range page.Fields {
		fields = append(fields, []cell{{text: field.Name}, cellUnder(field.Name, field.Value)})
	}
	if err := writeRows(w, indent, fields); err != nil {
		return err
	}
	for _, section := range page.Sections {
		fmt.Fprintln(w, beforeTitle+paint(w, heading, Printable(section.Title)))
		if err := writeRows(w, indent, sectionRows(section)); err != nil {
			return err
		}
	}
	return nil
}

func tableRows(table view.Table) [][]cell {
	var rows [][]cell
	if len(table.Headings) > 0 {
		rows = append(rows, plainRow(table.Headings...))
		for i := range rows[0] {
			rows[0][i].tone = heading
		}
	}
	for _, texts := range table.Rows {
		row := plainRow(texts...)
		for i := range min(len(row), len(table.Headings)) {
			row[i] = cellUnder(table.Headings[i], texts[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func sectionRows(section view.Section) [][]cell {
	rows := tableRows(section.Table)
	for i, step := range section.Steps {
		rows = append(rows, plainRow(fmt.Sprintf("%d.", i+1), step))
	}
	for line := range strings.Lines(section.Output) {
		rows = append(rows, plainRow(untabbed(line)))
	}
	return rows
}

// untabbed takes one line of a program's output.
func untabbed(line string) string {
	return strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")
}

// writeRows shows an empty cell as a dash, unless it ends its row.
func writeRows(w io.Writer, indent string, rows [][]cell) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		var texts []string
		for i, c := range row {
			if c.text == "" && i < len(row)-1 {
				c.text = "-"
			}
			texts = append(texts, paint(w, c.tone, Printable(c.text)))
		}
		fmt.Fprintln(aligned, indent+strings.Join(texts, "\t"))
	}
	return aligned.Flush()
}

// WriteJSON indents a value.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
