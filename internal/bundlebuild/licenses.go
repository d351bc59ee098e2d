package bundlebuild

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var noticePattern = regexp.MustCompile(`(?i)^((un)?licen[cs]es?|copying|copyright|notices?|patents)([._-].*)?$`)

// notice is a file that must accompany a copy of a work, such as its licence.
type notice struct {
	Name string
	Text []byte
}

func isNotice(name string) bool {
	return noticePattern.MatchString(path.Base(name)) && path.Ext(name) != ".go"
}

func noticesIn(tree fs.FS, dirs ...string) (notices []notice, err error) {
	for _, dir := range dirs {
		entries, err := fs.ReadDir(tree, dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.IsDir() || !isNotice(name) {
				continue
			}
			text, err := fs.ReadFile(tree, name)
			if err != nil {
				return nil, err
			}
			notices = append(notices, notice{name, text})
		}
	}
	return notices, nil
}

// licensesOf gives each text once, under the names of all the parts that come with it.
func licensesOf(layers []builtLayer) []byte {
	var texts []string
	holders := map[string][]string{}
	add := func(text, holder string) {
		if holders[text] == nil {
			texts = append(texts, text)
		}
		if !slices.Contains(holders[text], holder) {
			holders[text] = append(holders[text], holder)
		}
	}
	for _, layer := range layers {
		for _, p := range layer.Parts {
			if len(p.Notices) == 0 {
				add("No licence file comes with this.", p.Name+" "+p.Version)
			}
			for _, n := range p.Notices {
				add(strings.TrimRight(string(n.Text), " \t\r\n"), fmt.Sprintf("%s %s: %s", p.Name, p.Version, n.Name))
			}
		}
	}
	out := bytes.NewBufferString("The licences and notices of all that this bundle holds. " +
		SBOMName + " tells which layer holds what.\n")
	rule := strings.Repeat("=", 80)
	for _, text := range texts {
		fmt.Fprintf(out, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(holders[text], "\n"), text)
	}
	return out.Bytes()
}
