package inventory

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"airlift.example/airlift/internal/inventory/sshconfig"
)

const (
	maxFileSize = 64 << 20
	// maxVarsDepth bounds the directories below group_vars/GROUP, which a link may make endless.
	maxVarsDepth = 8
	vaultHeader  = "$ANSIBLE_VAULT;"
)

var (
	errDynamic = errors.New("it is a dynamic inventory; import the output of `ansible-inventory -i FILE --list`")

	// yamlStart matches a first line that an INI file cannot have.
	yamlStart = regexp.MustCompile(`^(---|%YAML|\{|- |["']?[^\s=\[]+["']?:(\s|$))`)
)

// Files is where group_vars, host_vars and an ssh_config are read from.
type Files = sshconfig.Files

// Read reads an inventory in any of its forms. Unless its path is "-", it adds the variables of the directories
// group_vars and host_vars beside it.
func Read(files Files, path string, input io.Reader) (*Inventory, error) {
	inv := newInventory()
	reader := &yamlReader{inv: inv, budget: maxEntries}
	if err := readFile(reader, path, input); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if reader.resolved || path == "-" {
		return inv, nil
	}
	groups := map[string]*layers{}
	for name, g := range inv.groups {
		groups[name] = &g.layers
	}
	hosts := map[string]*layers{}
	for name, host := range inv.hosts {
		hosts[name] = &host.layers
	}
	vars := varsReader{files: files, yaml: reader}
	if err := vars.readAll(filepath.Join(filepath.Dir(path), "group_vars"), groups); err != nil {
		return nil, err
	}
	if err := vars.readAll(filepath.Join(filepath.Dir(path), "host_vars"), hosts); err != nil {
		return nil, err
	}
	return inv, nil
}

func readFile(reader *yamlReader, path string, input io.Reader) error {
	text, err := readText(input)
	switch {
	case err != nil:
	case strings.HasPrefix(text, vaultHeader):
		err = errors.New("it is encrypted by Ansible Vault; import the output of `ansible-inventory -i FILE --list`")
	case strings.HasPrefix(text, "#!/"):
		err = errDynamic
	case isYAML(path, text):
		err = reader.read(text)
	default:
		err = readINI(reader.inv, text)
	}
	if err != nil {
		return err
	}
	if len(reader.inv.Hosts) == 0 {
		return errors.New("it lists no host")
	}
	return reader.inv.finish()
}

func readText(input io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(input, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(raw) > maxFileSize {
		return "", fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return string(text), err
}

func isYAML(path, text string) bool {
	if hasYAMLExtension(path) {
		return true
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			return yamlStart.MatchString(line)
		}
	}
	return false
}

func yamlExtensions() []string { return []string{".yml", ".yaml", ".json"} }

func hasYAMLExtension(path string) bool { return slices.Contains(yamlExtensions(), filepath.Ext(path)) }

type varsReader struct {
	files Files
	yaml  *yamlReader
}

// readAll reads group_vars or host_vars. Ansible takes only the first of NAME, NAME.yml, NAME.yaml and NAME.json.
func (r varsReader) readAll(dir string, owners map[string]*layers) error {
	entries, err := r.files.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	present := map[string]bool{}
	for _, e := range entries {
		present[e.Name()] = true
	}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		for _, extension := range append([]string{""}, yamlExtensions()...) {
			if !present[name+extension] {
				continue
			}
			owners[name].fromFiles = Variables{}
			if err := r.read(filepath.Join(dir, name+extension), owners[name], 0); err != nil {
				return err
			}
			break
		}
	}
	return nil
}

func (r varsReader) read(path string, into *layers, depth int) error {
	info, err := r.files.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.readFile(path, into)
	}
	if depth > maxVarsDepth {
		return fmt.Errorf("%s is nested more than %d deep", path, maxVarsDepth)
	}
	entries, err := r.files.ReadDir(path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := e.Name()
		ignored := strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~")
		wanted := filepath.Ext(name) == "" || (hasYAMLExtension(name) && !e.IsDir())
		if ignored || !wanted {
			continue
		}
		if err := r.read(filepath.Join(path, name), into, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r varsReader) readFile(path string, into *layers) error {
	file, err := r.files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := readText(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if strings.HasPrefix(text, vaultHeader) {
		into.encrypted = append(into.encrypted, path)
		return nil
	}
	document, err := onlyDocument(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := r.yaml.readVariables(document, into.fromFiles); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
