package hosts

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// usesPrefix begins a comment that names other files of the same directory, whose functions the script calls.
const usesPrefix = "# uses: "

//go:embed scripts
var ownScripts embed.FS

// Script is one call of a shell script that is kept in a file. All that varies travels beside its text, as data, so
// no value can become a command, and a simulated host can tell what is asked of it. The zero Script does nothing.
type Script struct {
	// Name is the owner and the file's name, as in "hosts/journal".
	Name string
	// Vars become shell variables, and Args the positional parameters. Neither is ever on a command line.
	Vars Vars
	Args []string

	body string
}

// Vars are a script's variables.
type Vars map[string]string

// Text is what a shell runs.
func (s Script) Text() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		fmt.Fprintf(&text, "%s=%s\n", name, quote(s.Vars[name]))
	}
	if s.body != "" {
		text.WriteString("set --")
		for _, arg := range s.Args {
			text.WriteString(" " + quote(arg))
		}
		text.WriteString("\n")
	}
	text.WriteString(s.body)
	return text.String()
}

func quote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Scripts are the files scripts/NAME.sh of one package.
type Scripts struct {
	// Owner begins the name of each.
	Owner string
	Files fs.FS
	// Settings are the variables that each of them may use, such as those of the package's role.
	Settings map[string]string
}

// Script prepares a call. It panics if there is no such file, since names are constants.
func (s Scripts) Script(name string, vars Vars, args ...string) Script {
	script := Script{Name: s.Owner + "/" + name, Vars: Vars{}, Args: args, body: s.body(name)}
	// A probe crosses the wire at every resync, so it carries only the settings that it mentions.
	for setting, value := range s.Settings {
		if strings.Contains(script.body, setting) {
			script.Vars[setting] = value
		}
	}
	maps.Copy(script.Vars, vars)
	return script
}

// Source returns a file of the directory as it is, for a script that hands it to another program.
func (s Scripts) Source(file string) string {
	text, err := fs.ReadFile(s.Files, "scripts/"+file)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// body leaves out indents and comments.
func (s Scripts) body(name string) string {
	var body strings.Builder
	for line := range strings.Lines(s.Source(name + ".sh")) {
		line = strings.TrimLeft(line, "\t")
		if used, ok := strings.CutPrefix(line, usesPrefix); ok {
			for library := range strings.FieldsSeq(used) {
				body.WriteString(s.body(library))
			}
		}
		if line != "\n" && !strings.HasPrefix(line, "# ") {
			body.WriteString(line)
		}
	}
	return body.String()
}

func scripts() Scripts { return Scripts{Owner: "hosts", Files: ownScripts} }

// JournalScript prints the last lines of a unit's journal.
func JournalScript(unit string) Script { return scripts().Script("journal", Vars{"unit": unit}) }

// FactsScript prints a host's system, load, memory, disks, units and addresses, for a person to read.
func FactsScript() Script { return scripts().Script("facts", nil) }
