package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"
)

// printable keeps users' and hosts' text from moving the cursor or forging a line.
func printable(text string) string {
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

// writeTable aligns rows, and shows an empty cell as a dash unless it ends its row.
func writeTable(w io.Writer, indent string, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if cell == "" && i < len(row)-1 {
				cell = "-"
			}
			cells = append(cells, printable(cell))
		}
		fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	return table.Flush()
}

type section struct {
	title string
	rows  [][]string
}

// writeSections leaves out a section that has no rows.
func writeSections(w io.Writer, indent string, sections ...section) error {
	for _, s := range sections {
		if len(s.rows) == 0 {
			continue
		}
		fmt.Fprintln(w, s.title)
		if err := writeTable(w, indent, s.rows); err != nil {
			return err
		}
	}
	return nil
}

func age(since time.Time) string {
	const day = 24 * time.Hour
	switch d := max(0, time.Since(since)); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
