package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/constant"
	"go/types"
	"reflect"
	"strings"

	"reseat.dev/reseat/cmd/reseat/app"
)

// documents are the types that reseat writes as JSON for others to read.
var documents = []struct{ name, pkg, goType string }{
	{"plan", "cmd/reseat/report", "Plan"},
	{"explain-pod", "cmd/reseat/report", "Pod"},
	{"explain-node", "cmd/reseat/report", "Node"},
	{"page-snapshot", "controller/status", "Snapshot"},
	{"page-node", "controller/status", "NodeDetail"},
	{"page-pod", "internal/move", "Explanation"},
	{"state", "controller/state", "State"},
	{"pause", "controller/state", "Pause"},
	{"undo", "internal/cluster", "Undo"},
}

// jsonFields lists each document's fields with their types, and the values that
// fields such as reason and outcome take.
func jsonFields() ([]string, error) {
	all, err := packages()
	if err != nil {
		return nil, err
	}
	w := &fieldWalker{}
	for _, document := range documents {
		p := all[document.pkg]
		if p == nil || p.types.Scope().Lookup(document.goType) == nil {
			return nil, fmt.Errorf("there is no type %s.%s: correct the documents in hack/compat", document.pkg, document.goType)
		}
		w.walk(document.name, p.types.Scope().Lookup(document.goType).Type())
	}
	version, err := versionFields()
	return append(w.lines, version...), err
}

type fieldWalker struct{ lines []string }

func (w *fieldWalker) walk(path string, t types.Type) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		w.listValues(path, named)
		if encodesItself(named) {
			w.lines = append(w.lines, path)
			return
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		w.walk(path, t.Elem())
	case *types.Slice:
		w.walk(path+"[]", t.Elem())
	case *types.Map:
		w.walk(path+".*", t.Elem())
	case *types.Struct:
		w.walkStruct(path, t)
	case *types.Basic:
		kind := t.Name()
		if t.Info()&types.IsNumeric != 0 {
			kind = "number"
		}
		w.lines = append(w.lines, path+" "+kind)
	default:
		w.lines = append(w.lines, path)
	}
}

func (w *fieldWalker) walkStruct(path string, t *types.Struct) {
	for i := range t.NumFields() {
		name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
		switch field := t.Field(i); {
		case name == "-":
		case name == "" && field.Embedded():
			w.walk(path, field.Type())
		case field.Exported():
			w.walk(path+"."+cmp.Or(name, field.Name()), field.Type())
		}
	}
}

// listValues lists the string constants of one of reseat's types, under the name of the field.
func (w *fieldWalker) listValues(path string, t *types.Named) {
	pkg := t.Obj().Pkg()
	if pkg == nil || !strings.HasPrefix(pkg.Path(), module) {
		return
	}
	field := path[strings.LastIndex(path, ".")+1:]
	for _, name := range pkg.Scope().Names() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok && types.Identical(c.Type(), t) && c.Val().Kind() == constant.String {
			w.lines = append(w.lines, fmt.Sprintf("value of %s: %s", field, c.Val().ExactString()))
		}
	}
}

func encodesItself(t *types.Named) bool {
	methods := types.NewMethodSet(types.NewPointer(t))
	return methods.Lookup(nil, "MarshalJSON") != nil || methods.Lookup(nil, "MarshalText") != nil
}

// versionFields runs the command, because its document's type is not exported.
func versionFields() ([]string, error) {
	var out bytes.Buffer
	cmd := app.NewCommand()
	cmd.SetArgs([]string{"version", "-o", "json"})
	cmd.SetOut(&out)
	if err := cmd.Execute(); err != nil {
		return nil, err
	}
	var fields map[string]string
	err := json.Unmarshal(out.Bytes(), &fields)
	var lines []string
	for name := range fields {
		lines = append(lines, "version."+name+" string")
	}
	return lines, err
}
