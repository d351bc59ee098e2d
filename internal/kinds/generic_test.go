package kinds_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/resource"
)

// genericPackages are under internal. They know a kind only through its descriptor.
func genericPackages() []string {
	return strings.Fields(`access admission api cli client console console/form hosting hosts kc manifest metrics
		preview reconcile registry resource schema server service service/addon store view`)
}

// kindIn returns the kind that an identifier or the text of a string literal names, or "".
func kindIn(all resource.Kinds, text string, isLiteral bool) string {
	// The envelope refers to folders, and these are ordinary words for who acts and for a claim's VM.
	ordinary := []string{resource.KindFolder, "User", "Machine"}
	for _, kind := range all {
		switch {
		case kind.Name == resource.KindFolder:
		case kind.Hosted && strings.Contains(strings.ToLower(text), strings.ToLower(kind.Name)):
			return kind.Name
		case isLiteral && text == kind.Name:
			return kind.Name
		case !isLiteral && strings.EqualFold(text, "Kind"+kind.Name):
			return kind.Name
		case !isLiteral && text == kind.Name && !slices.Contains(ordinary, text):
			return kind.Name
		}
	}
	return ""
}

func kindsNamedIn(t *testing.T, path string, source any) (found []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	require.NoError(t, err)
	all := kinds.All().Kinds()
	ast.Inspect(file, func(node ast.Node) bool {
		var kind string
		switch node := node.(type) {
		case *ast.Ident:
			kind = kindIn(all, node.Name, false)
		case *ast.BasicLit:
			text, _ := strconv.Unquote(node.Value) // a number names nothing
			kind = kindIn(all, text, true)
		}
		if kind != "" {
			found = append(found, fmt.Sprintf("%s names %s", files.Position(node.Pos()), kind))
		}
		return true
	})
	return found
}

func TestGenericCodeNamesNoKind(t *testing.T) {
	sample := `package p; var a, b, c = "Vpc", KindMachine, etcdPort; var d, e = "a Machine", call.User`
	require.Len(t, kindsNamedIn(t, "sample.go", sample), 3)

	checked := 0
	for _, name := range genericPackages() {
		paths, err := filepath.Glob(filepath.Join("..", name, "*.go"))
		require.NoError(t, err)
		for _, path := range paths {
			if !strings.HasSuffix(path, "_test.go") {
				assert.Empty(t, kindsNamedIn(t, path, nil), "use the kind's descriptor")
				checked++
			}
		}
	}
	assert.Greater(t, checked, 50)
}
