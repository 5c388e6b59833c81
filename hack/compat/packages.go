package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
)

const module = "reseat.dev/reseat/"

// goPackage is what go list says of a package.
type goPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles                       []string

	types *types.Package
}

func (p *goPackage) public() bool {
	return p.Name != "main" && !strings.Contains(p.ImportPath, "/internal/")
}

// packages returns the product's packages by their paths within the module.
var packages = sync.OnceValues(func() (map[string]*goPackage, error) {
	cmd := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Name,Dir,Export,GoFiles", "./...")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	own, exports := map[string]*goPackage{}, map[string]string{}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := &goPackage{}
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("reading go list's answer: %w", err)
		}
		exports[p.ImportPath] = p.Export
		if path, ok := strings.CutPrefix(p.ImportPath, module); ok && !strings.HasPrefix(path, "hack/") && len(p.GoFiles) > 0 {
			if p.types, err = imports.Import(p.ImportPath); err != nil {
				return nil, err
			}
			own[path] = p
		}
	}
	return own, nil
})

// goNames lists the exported names, with each type's fields and methods. apidiff
// checks their types, but it doesn't look inside a type that has become an alias
// of one in another package.
func goNames() ([]string, error) {
	all, err := packages()
	var names []string
	for path, p := range all {
		for _, name := range p.types.Scope().Names() {
			object := p.types.Scope().Lookup(name)
			if !p.public() || !object.Exported() {
				continue
			}
			names = append(names, path+"."+name)
			if _, isType := object.(*types.TypeName); isType {
				for _, member := range members(object.Type()) {
					names = append(names, path+"."+name+"."+member)
				}
			}
		}
	}
	return names, err
}

// members lists a type's exported fields and methods, promoted ones included.
func members(t types.Type) []string {
	var names []string
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				names = append(names, method.Obj().Name())
			}
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return members(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() {
				names = append(names, field.Name())
			}
			if field.Embedded() {
				names = append(names, members(field.Type())...)
			}
		}
	}
	return names
}
