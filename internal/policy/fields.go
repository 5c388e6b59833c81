package policy

import (
	"encoding"
	"reflect"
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
		if name := f.Tag.Get("json"); name != "" {
			fields = append(fields, field{f, name})
		}
	}
	return fields
}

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
