package policy

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"
)

var (
	nodeType     = reflect.TypeFor[*node]()
	durationType = reflect.TypeFor[time.Duration]()
	selectorType = reflect.TypeFor[Selector]()
)

// field is a setting: a struct field with a json tag. Args lists the other tags.
type field struct {
	reflect.StructField
	name string
}

// fieldsOf lists a struct's settings in order, with embedded ones inlined.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if name := jsonName(f); name != "" {
			fields = append(fields, field{f, name})
		} else if isInline(f) {
			for _, inner := range fieldsOf(f.Type) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				fields = append(fields, inner)
			}
		}
	}
	return fields
}

// jsonName returns "" for a field that is not a setting.
func jsonName(f reflect.StructField) string {
	if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "-" {
		return name
	}
	return ""
}

// isInline reports whether a field counts as embedded, which one whose type is a type parameter can't be.
func isInline(f reflect.StructField) bool { return !f.Anonymous && f.Tag.Get("json") == ",inline" }

func (f field) harmless() bool { return f.Tag.Get("harmless") != "" }

func (f field) enum() []string {
	if values := f.Tag.Get("enum"); values != "" {
		return strings.Split(values, ",")
	}
	return nil
}

// isText reports whether a type is written as a string that it parses itself.
func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// newDefault returns a pointer to a value of the type at its defaults.
func newDefault(t reflect.Type) reflect.Value {
	v := reflect.New(t)
	if d, ok := reflect.TypeAssert[defaulter](v); ok {
		d.SetDefaults()
	}
	return v
}
