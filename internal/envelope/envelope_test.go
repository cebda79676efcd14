package envelope

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	contracts "forum.bot/forum/contracts_vendor"
)

func TestCodesAreTheDictionary(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "envelope.go", nil, 0)
	require.NoError(t, err)
	var declared, listed []string
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			if name, ok := spec.Type.(*ast.Ident); ok && name.Name == "Code" {
				declared = append(declared, strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`))
			}
		}
	}
	for _, entry := range contracts.Errors {
		listed = append(listed, entry.Code)
	}
	assert.ElementsMatch(t, listed, declared)
}

// A string constant converts to Code by itself, so the compiler would allow it.
func TestNoCodeIsSpelledOut(t *testing.T) {
	repository, sources := os.DirFS("../.."), 0
	require.NoError(t, fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repository, path)
		assert.NotRegexp(t, `envelope\.(New\(|Code\(|Error\{\s*Code:\s*)"`, string(source), path)
		sources++
		return err
	}))
	assert.Greater(t, sources, 50)
}
