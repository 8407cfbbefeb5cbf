package sursa_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

// A user can combine another module with a later root, whose internal packages may have changed.
func TestOtherModulesUseOnlyThePublicAPI(t *testing.T) {
	const rootInternal, testHelper = `"github.com/sursa-go/sursa/internal/`, `"github.com/sursa-go/sursa/internal/expect"`
	onlyForTests := []string{"interop/internal/servers", "sursasql/internal/testdb"}
	tree := os.DirFS(".")
	modules, err := fs.Glob(tree, "[a-z]*/go.mod")
	expect.NoError(t, err)
	if !slices.Contains(modules, "sursariver/go.mod") {
		t.Skip("the other modules are not in this copy, as in the module cache")
	}
	for _, module := range modules {
		expect.NoError(t, fs.WalkDir(tree, path.Dir(module), func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				isForTests := spec.Path.Value == testHelper && slices.Contains(onlyForTests, path.Dir(name))
				if strings.HasPrefix(spec.Path.Value, rootInternal) && !isForTests {
					t.Errorf("%s imports %s", name, spec.Path.Value)
				}
			}
			return nil
		}))
	}
}
