package policy

import (
	"maps"
	"reflect"
	"strconv"
)

type object = map[string]any

// schemaWriter derives a JSON Schema from the types that the decoder reads.
type schemaWriter struct {
	catalog Catalog
	// comments returns the doc comment of a field of a struct.
	comments func(owner reflect.Type, f reflect.StructField) string
}

// Schema describes the plain format as it should be written. The loader accepts more.
func Schema(catalog Catalog, comments func(reflect.Type, reflect.StructField) string) map[string]any {
	w := schemaWriter{catalog, comments}
	root := w.of(reflect.TypeFor[document](), field{})
	properties := root["properties"].(object)
	delete(properties, "strategies")
	properties["apiVersion"], properties["kind"] = object{"const": currentVersion}, object{"const": policyKind}
	maps.Copy(root, object{
		"$schema":  "http://json-schema.org/draft-07/schema#",
		"title":    "reseat policy",
		"required": []string{"apiVersion", "kind"},
		"definitions": object{"selector": object{"anyOf": []object{
			{"type": "string"}, w.of(reflect.TypeFor[selectorSpec](), field{}),
		}}},
	})
	return root
}

func (w schemaWriter) of(t reflect.Type, f field) object {
	switch t {
	case selectorType:
		return object{"allOf": []object{{"$ref": "#/definitions/selector"}}}
	case durationType:
		return object{"type": "string", "pattern": `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`}
	case reflect.TypeFor[Thresholds]():
		return object{"type": "object", "additionalProperties": object{"type": "number", "minimum": 0, "maximum": 100}}
	case reflect.TypeFor[Replicas]():
		return object{"type": []string{"integer", "string"}, "minimum": 0, "pattern": `^(auto|\d+%?)$`}
	case reflect.TypeFor[Days]():
		return object{"type": []string{"string", "array"}, "items": object{"type": "string"}}
	case reflect.TypeFor[Windows]():
		window := w.ofStruct(reflect.TypeFor[Window]())
		window["type"], window["required"] = []string{"string", "object"}, []string{"start", "end"}
		return object{"type": []string{"string", "array"}, "items": window}
	case reflect.TypeFor[pluginRef]():
		return object{"enum": (&loader{catalog: w.catalog}).pluginNames()[:len(w.catalog)+1]}
	case reflect.TypeFor[pluginConfig]():
		return w.ofPluginConfig()
	case nodeType:
		return object{}
	}
	return w.ofKind(t, f)
}

func (w schemaWriter) ofKind(t reflect.Type, f field) object {
	least, _ := strconv.Atoi(f.Tag.Get("min"))
	switch kind := t.Kind(); {
	case isText(t), kind == reflect.String && f.enum() == nil:
		return object{"type": "string"}
	case kind == reflect.String:
		return object{"enum": f.enum()}
	case kind == reflect.Pointer:
		return w.of(t.Elem(), f)
	case kind == reflect.Struct:
		return w.ofStruct(t)
	case kind == reflect.Slice:
		return object{"type": "array", "items": w.of(t.Elem(), f)}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": w.of(t.Elem(), f)}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float64:
		return object{"type": "number", "minimum": least}
	default:
		return object{"type": "integer", "minimum": least}
	}
}

func (w schemaWriter) ofStruct(t reflect.Type) object {
	properties := object{}
	for _, f := range fieldsOf(t) {
		property := w.of(f.Type, f)
		if comment := w.comments(t, f.StructField); comment != "" {
			property["description"] = comment
		}
		properties[f.name] = property
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

func (w schemaWriter) ofPluginConfig() object {
	var cases []object
	add := func(name string, args Args) {
		schema := w.of(reflect.TypeOf(args), field{})
		schema["type"] = []string{"object", "null"}
		cases = append(cases, object{
			"if":   object{"properties": object{"name": object{"const": name}}},
			"then": object{"properties": object{"args": schema}},
		})
	}
	add(defaultEvictor, &evictorArgs{})
	for _, entry := range w.catalog {
		add(entry.Name, entry.New())
	}
	schema := w.ofStruct(reflect.TypeFor[pluginConfig]())
	schema["required"], schema["allOf"] = []string{"name"}, cases
	return schema
}
