// Command apidiff compares the module's Go API with the last release's, for make compat.
// It is a module of its own to keep its libraries out of the product's.
//
// It calls the apidiff library, because the command of that name exits with 0
// whatever it finds, and saves megabytes that hold the paths of the source files.
package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "reseat.dev/reseat"

func main() {
	source := flag.String("source", "", "the checkout")
	released := flag.String("released", "", "file of the release's types")
	update := flag.Bool("update", false, "rewrite that file from the checkout")
	flag.Parse()

	current, err := load(*source)
	switch {
	case err != nil:
	case *update:
		err = write(*released, current)
	default:
		err = check(*released, current)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
}

// load returns the packages that another module can import.
func load(source string) ([]*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: source, Mode: packages.NeedName | packages.NeedTypes | packages.NeedImports | packages.NeedDeps}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the checkout doesn't compile")
	}
	for p := range packages.Postorder(loaded) {
		if strings.HasPrefix(p.PkgPath, "k8s.io/") {
			empty(p.Types)
		}
	}
	var public []*types.Package
	for _, p := range loaded {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			public = append(public, p.Types)
		}
	}
	return public, nil
}

// empty takes the fields and methods out of a package's structs and interfaces.
// apidiff knows another module's types by name alone, and Kubernetes' would be
// nearly all of the saved file.
func empty(p *types.Package) {
	for _, name := range p.Scope().Names() {
		object, isType := p.Scope().Lookup(name).(*types.TypeName)
		if !isType {
			continue
		}
		if named, ok := object.Type().(*types.Named); ok && named.TypeParams() == nil {
			switch named.Underlying().(type) {
			case *types.Struct:
				named.SetUnderlying(types.NewStruct(nil, nil))
			case *types.Interface:
				named.SetUnderlying(types.NewInterfaceType(nil, nil).Complete())
			}
		}
	}
}

// write saves each package under its import path.
func write(path string, public []*types.Package) error {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, p := range public {
		entry, err := archive.Create(p.Path())
		if err != nil {
			return err
		}
		// An empty file set leaves out the positions.
		if err := gcexportdata.Write(entry, token.NewFileSet(), p); err != nil {
			return fmt.Errorf("saving %s: %w", p.Path(), err)
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}

func read(path string) ([]*types.Package, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	var saved []*types.Package
	for _, file := range archive.File {
		entry, err := file.Open()
		if err != nil {
			return nil, err
		}
		p, err := gcexportdata.Read(entry, token.NewFileSet(), map[string]*types.Package{}, file.Name)
		if err := errors.Join(err, entry.Close()); err != nil {
			return nil, err
		}
		saved = append(saved, p)
	}
	return saved, nil
}

func check(path string, current []*types.Package) error {
	released, err := read(path)
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	var broken []string
	for _, change := range apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: released}, &apidiff.Module{Path: module, Packages: current}).Changes {
		if !change.Compatible {
			broken = append(broken, change.Message)
		}
	}
	if len(broken) > 0 {
		slices.Sort(broken)
		return fmt.Errorf("these changes break programs that use the release:\n  %s", strings.Join(broken, "\n  "))
	}
	return nil
}
