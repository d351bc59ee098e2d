package console

import (
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/view"
)

// Page is what a handler returns. No text in it is markup.
type Page struct {
	Title string
	State Cell
	// Crumbs lead to the page, Buttons stand beside its title, and Menu holds the rarer ones.
	Crumbs, Buttons, Menu, Tabs []Link
	Blocks                      []Block
	// Live has the browser fetch the page again every few seconds.
	Live bool
	// Download, if set, is sent in place of the page.
	Download *Download

	status   int
	redirect string
}

// Download is a file for the browser to save.
type Download struct {
	Name string
	Body io.ReadCloser
}

// TextFile returns a page that is a download.
func TextFile(name, text string) *Page {
	return &Page{Download: &Download{Name: name, Body: io.NopCloser(strings.NewReader(text))}}
}

// Link is also a button or a tab.
type Link struct {
	Text, URL                string
	Primary, Danger, Current bool
}

// Block is one panel of a page. It shows the parts that it has, in this order.
type Block struct {
	Title string
	// Links stand beside the title.
	Links []Link
	// Text may have commands in backticks. With a Tone, the block is a notice.
	Text     string
	Tone     view.Tone
	Filter   []form.Field
	Concerns []Concern
	Cards    []Card
	Facts    []Fact
	Steps    []Step
	Table    Table
	// Output keeps its line breaks, and has a button that copies it.
	Output string
	Form   *Form
	Pager  *Pager
}

// Cell is a piece of text, which may be a link or a state.
type Cell struct {
	Text, URL string
	Tone      view.Tone
	// Output is folded away under the text.
	Output string
	// Wraps is for a sentence. Other text stays on one line where there is room.
	Wraps bool
}

// State returns a cell with the tone of its text.
func State(text string) Cell { return Cell{Text: text, Tone: view.ToneOf(text)} }

// Table is not shown unless it has rows.
type Table struct {
	Headings []string
	Rows     [][]Cell
	// Dense is for lines of a log.
	Dense bool
}

// Add appends a row.
func (t *Table) Add(cells ...Cell) { t.Rows = append(t.Rows, cells) }

// Fact is a value with its name.
type Fact struct {
	Name  string
	Value Cell
}

// Card draws one part of a whole, such as a member.
type Card struct {
	Title, Role string
	// Leads sets it off from the others.
	Leads bool
	State Cell
	Facts []Fact
	Links []Link
}

// Concern is a condition, with its resource if the page is about several.
type Concern struct {
	condition.Condition
	Of Cell
}

// Step is one of a sequence.
type Step struct {
	Text, Help string
	// Tone is Good for a step that is done, and Busy for the one under way.
	Tone view.Tone
	Link Link
}

// Pager leads through a long list.
type Pager struct{ Text, Previous, Next string }

// Form is posted to its own page. The button that was pressed is the value "do".
type Form struct {
	// Modes switch between ways to edit, and keep what was typed.
	Modes    []Button
	Problems []Link
	Fields   []form.Field
	// Folded are the advanced fields.
	Folded []form.Field
	Hidden url.Values
	// The first of the Buttons is the one that the key Enter presses.
	Buttons []Button
	Cancel  string
}

// Unfolded reports whether an error is among the advanced fields.
func (f *Form) Unfolded() bool { return slices.ContainsFunc(f.Folded, form.Field.HasErrors) }

// Button submits a form.
type Button struct {
	Text, Do                 string
	Primary, Danger, Current bool
}

// span is a part of a sentence.
type span struct {
	Text string
	Code bool
}

func spansOf(text string) []span {
	parts := strings.Split(text, "`")
	if len(parts)%2 == 0 {
		return []span{{Text: text}}
	}
	spans := make([]span, len(parts))
	for i, part := range parts {
		spans[i] = span{Text: part, Code: i%2 == 1}
	}
	return spans
}

// sentenceCase turns a view's heading into the console's.
func sentenceCase(heading string) string {
	words := strings.Fields(strings.ToLower(heading))
	for i, word := range words {
		switch {
		case slices.Contains([]string{"id", "os", "ssh", "ca", "utc"}, word):
			words[i] = strings.ToUpper(word)
		case i == 0:
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, " ")
}

func templateFunctions() template.FuncMap {
	return template.FuncMap{
		"spans": spansOf, "age": view.Age, "state": State,
		"advanced": func(fields []form.Field) *Form {
			folded := slices.DeleteFunc(slices.Clone(fields), func(f form.Field) bool { return !f.Advanced })
			if len(folded) == 0 {
				return nil
			}
			return &Form{Folded: folded}
		},
		"heading": func(t Table, column int) string {
			if column >= len(t.Headings) {
				return ""
			}
			return t.Headings[column]
		},
	}
}
