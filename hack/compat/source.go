package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"strconv"
)

var (
	isRoute  = regexp.MustCompile(`^([A-Z]+ )?/`)
	isLogKey = regexp.MustCompile(`^[a-z][A-Za-z]*$`)
)

// routes lists the patterns that are given to an HTTP multiplexer, which can't be asked for them.
func routes() ([]string, error) {
	return fromSource(func(_ *ast.FuncDecl, node ast.Node) []string {
		if call, ok := node.(*ast.CallExpr); ok && (method(call) == "Handle" || method(call) == "HandleFunc") && len(call.Args) == 2 {
			if pattern := text(call.Args[0]); isRoute.MatchString(pattern) {
				return []string{pattern}
			}
		}
		return nil
	})
}

// logKeys lists the keys of the default log, which are the fields of its JSON form.
// They are found in calls of the logger, and where a []any is built for one.
func logKeys() ([]string, error) {
	return fromSource(func(in *ast.FuncDecl, node ast.Node) []string {
		var args []ast.Expr
		switch node := node.(type) {
		case *ast.CompositeLit:
			if node.Type != nil && types.ExprString(node.Type) == "[]any" {
				args = node.Elts
			}
		case *ast.CallExpr:
			if logsByDefault(node) || returnsFields(in) || types.ExprString(node.Fun) == "append" {
				args = node.Args
			}
		}
		var keys []string
		for i := 0; i+1 < len(args); i++ {
			if key := text(args[i]); isLogKey.MatchString(key) && text(args[i+1]) == "" {
				keys = append(keys, key)
			}
		}
		return keys
	})
}

func logsByDefault(call *ast.CallExpr) bool {
	if name := method(call); name != "Info" && name != "Error" && name != "WithValues" {
		return false
	}
	selector, _ := call.Fun.(*ast.SelectorExpr)
	receiver, isCall := selector.X.(*ast.CallExpr)
	return !isCall || method(receiver) != "V"
}

func returnsFields(function *ast.FuncDecl) bool {
	results := function.Type.Results
	return results.NumFields() == 1 && types.ExprString(results.List[0].Type) == "[]any"
}

// fromSource gathers what find returns for every node in the product's functions.
func fromSource(find func(in *ast.FuncDecl, node ast.Node) []string) ([]string, error) {
	all, err := packages()
	var found []string
	for _, p := range all {
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok {
					for node := range ast.Preorder(function) {
						found = append(found, find(function, node)...)
					}
				}
			}
		}
	}
	return found, err
}

func method(call *ast.CallExpr) string {
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		return selector.Sel.Name
	}
	return ""
}

// text returns a string literal's value, and "" for anything else.
func text(expression ast.Expr) string {
	if literal, ok := expression.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		value, _ := strconv.Unquote(literal.Value) // the parser has accepted it
		return value
	}
	return ""
}
