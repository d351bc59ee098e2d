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

// writePage sets the sections apart by empty lines.
func writePage(w io.Writer, page view.Page) error { return writeSections(w, page, "\n", "  ") }

// writeCompactPage indents the sections instead, for a page that is one of several.
func writeCompactPage(w io.Writer, page view.Page) error { return writeSections(w, page, "  ", "    ") }

func writeSections(w io.Writer, page view.Page, beforeTitle, indent string) error {
	fmt.Fprintln(w, Printable(page.Title))
	var fields [][]string
	for _, field := range page.Fields {
		fields = append(fields, []string{field.Name, field.Value})
	}
	if err := writeRows(w, indent, fields); err != nil {
		return err
	}
	for _, section := range page.Sections {
		fmt.Fprintln(w, beforeTitle+Printable(section.Title))
		if err := writeRows(w, indent, sectionRows(section)); err != nil {
			return err
		}
	}
	return nil
}

func tableRows(table view.Table) [][]string {
	if len(table.Headings) == 0 {
		return table.Rows
	}
	return append([][]string{table.Headings}, table.Rows...)
}

func sectionRows(section view.Section) [][]string {
	var rows [][]string
	rows = append(rows, tableRows(section.Table)...)
	for i, step := range section.Steps {
		rows = append(rows, []string{fmt.Sprintf("%d.", i+1), step})
	}
	for line := range strings.Lines(section.Output) {
		line = strings.TrimSuffix(line, "\n")
		rows = append(rows, []string{strings.ReplaceAll(line, "\t", "    ")})
	}
	return rows
}

// writeRows shows an empty cell as a dash, unless it ends its row.
func writeRows(w io.Writer, indent string, rows [][]string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if cell == "" && i < len(row)-1 {
				cell = "-"
			}
			cells = append(cells, Printable(cell))
		}
		fmt.Fprintln(aligned, indent+strings.Join(cells, "\t"))
	}
	return aligned.Flush()
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
