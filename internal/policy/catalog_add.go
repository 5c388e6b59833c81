package policy

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"reseat.dev/reseat/internal/move"
)

var isStrategyName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// With returns a copy of the catalog that also has an entry from outside this
// module, or says why no policy could enable that entry.
func (c Catalog) With(entry Entry) (Catalog, error) {
	if !isStrategyName.MatchString(entry.Name) {
		return c, errors.New("its name must begin with a capital, and have only letters and digits")
	}
	taken := slices.AppendSeq(append((&loader{catalog: c}).pluginNames(), move.Requested), maps.Keys(koordinatorOnly))
	// A policy may write a name in any case.
	if i := slices.IndexFunc(taken, func(name string) bool { return fold(name) == fold(entry.Name) }); i >= 0 {
		return c, fmt.Errorf("the name %s is taken, so choose another", taken[i])
	}
	if err := checkStruct(reflect.TypeOf(entry.New()).Elem(), nil); err != nil {
		return c, err
	}
	return append(slices.Clone(c), entry), nil
}

// checkStruct makes sure that decode can fill every exported field, and that
// encode can write it back. Outer are the structs that hold this one.
func checkStruct(t reflect.Type, outer []reflect.Type) error {
	if slices.Contains(outer, t) {
		return fmt.Errorf("the type %s holds itself", t)
	}
	if err := checkTags(t); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, f := range fieldsOf(t) {
		if seen[fold(f.name)] {
			return fmt.Errorf("it has the argument %s twice; note that every strategy is given namespaces and labelSelector", f.name)
		}
		seen[fold(f.name)] = true
		if err := checkType(f.Type, append(outer, t)); err != nil {
			return fmt.Errorf("the argument %s: %w", f.name, err)
		}
	}
	return nil
}

func checkTags(t reflect.Type) error {
	if t.Kind() != reflect.Struct {
		return fmt.Errorf("%s must be a struct", t)
	}
	for f := range t.Fields() {
		switch name := jsonName(f); {
		case isInline(f), f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			if err := checkTags(f.Type); err != nil {
				return err
			}
		case f.Anonymous && name == "":
			return fmt.Errorf("%s embeds %s, which is not a struct; for a length of time use time.Duration", t, f.Type)
		case f.IsExported() && name == "" && f.Tag.Get("json") != "-":
			return fmt.Errorf("the field %s.%s needs a json tag with its name in the policy", t, f.Name)
		case !f.IsExported() && name != "":
			return fmt.Errorf("the field %s.%s has a json tag, and must be exported", t, f.Name)
		}
	}
	return nil
}

var scalarKinds = []reflect.Kind{reflect.Bool, reflect.String, reflect.Int, reflect.Int32, reflect.Int64, reflect.Float64}

func checkType(t reflect.Type, outer []reflect.Type) error {
	switch kind := t.Kind(); {
	case t == selectorType, t == durationType:
		return nil
	case isText(t), t.Implements(reflect.TypeFor[fmt.Stringer]()) && kind != reflect.String:
		// encode would print such a value in a form that decode may not read.
	case slices.Contains(scalarKinds, kind):
		return nil
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map && t.Key().Kind() == reflect.String:
		return checkType(t.Elem(), outer)
	case kind == reflect.Struct:
		return checkStruct(t, outer)
	}
	return fmt.Errorf("a policy can't hold a %s; use bool, string, int, int32, int64, float64 or time.Duration, or a list, map or struct of those", t)
}
