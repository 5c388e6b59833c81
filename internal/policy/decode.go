package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// place is where in a policy a value stands.
type place struct {
	// name is what messages call the mapping that holds the value.
	name string
	// open is set where an unknown key is more likely to be another tool's
	// setting than a limit on what is evicted.
	open bool
}

// decodeInto fills the struct that target points to.
func (l *loader) decodeInto(target any, n *node, in place) {
	if !n.is(nullNode) && !n.refused {
		l.decodeStruct(reflect.ValueOf(target).Elem(), n, in)
	}
}

// decode sets v from n. A null leaves the default, and so does a mistake.
func (l *loader) decode(v reflect.Value, n *node, f field) {
	if n.is(nullNode) || n.refused {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case **node:
		*target = n
	case *Selector:
		l.decodeSelector(target, n, f)
	case *Thresholds:
		l.decodeThresholds(target, n, f)
	case *Windows:
		l.decodeWindows(target, n, f)
	case *pluginRef:
		l.decodePluginRef(target, n)
	case *pluginConfig:
		l.decodePluginConfig(target, n)
	case *Filter:
		l.decodeFilter(target, n, f)
	case *Namespaces:
		l.decodeNamespaces(target, n, f)
	default:
		l.decodeByKind(v, n, f)
	}
}

func (l *loader) decodeByKind(v reflect.Value, n *node, f field) {
	switch kind := v.Kind(); {
	case isText(v.Type()):
		l.decodeText(v, n, f)
	case kind == reflect.Pointer:
		v.Set(newDefault(v.Type().Elem()))
		l.decode(v.Elem(), n, f)
	case kind == reflect.Struct:
		l.decodeStruct(v, n, place{name: f.name, open: f.Tag.Get("open") != ""})
	case kind == reflect.Slice:
		l.decodeList(v, n, f)
	case kind == reflect.Map:
		l.decodeMap(v, n, f)
	default:
		l.decodeScalar(v, n, f)
	}
}

// expect refuses a value of the wrong shape.
func (l *loader) expect(kind nodeKind, n *node, name string) bool {
	if n.is(kind) {
		return true
	}
	shapes := [...]string{nullNode: "empty", scalarNode: "a single value", listNode: "a list", mapNode: "a mapping of keys to values"}
	l.refuse(n, fmt.Sprintf("%s is %s", name, shapes[n.kind]), fmt.Sprintf("write it as %s, and check its indentation", shapes[kind]))
	return false
}

func (l *loader) decodeStruct(v reflect.Value, n *node, in place) {
	fields := fieldsOf(v.Type())
	if i := slices.IndexFunc(fields, func(f field) bool { return f.Tag.Get("bare") != "" }); i >= 0 && !n.is(mapNode) {
		l.warn(n, fmt.Sprintf("%s has no %s key, and is read as if it had", in.name, fields[i].name), "put the list under "+fields[i].name)
		l.decode(v.FieldByIndex(fields[i].Index), n, fields[i])
		return
	}
	if !l.expect(mapNode, n, in.name) {
		return
	}
	l.gatherSelector(n, fields)
	set := map[string]*node{}
	for _, child := range n.children {
		if child.refused {
			continue
		}
		f, known := l.fieldFor(child, fields)
		switch first := set[f.name]; {
		case !known:
			l.stray(child, fields, in)
		case child.is(nullNode):
		case first != nil && f.Type != selectorType: // selectors add up
			l.refuse(child, fmt.Sprintf("%s is set a second time, after line %d", f.name, first.line), "keep one")
		default:
			set[f.name] = child
			l.decode(v.FieldByIndex(f.Index), child, f)
		}
	}
}

// fieldFor finds the setting that a key plainly means, and warns if it is not spelt so.
func (l *loader) fieldFor(n *node, fields []field) (field, bool) {
	// A widely read guide prints "include the following" for "include".
	key, _, _ := strings.Cut(fold(n.key), "thefollowing")
	for _, f := range fields {
		alias := f.Tag.Get("alias")
		if key != fold(f.name) && (alias == "" || key != fold(alias)) {
			continue
		}
		if n.key != f.name && !n.is(nullNode) {
			l.warn(n, fmt.Sprintf("%s is read as %s", quote(n.key), f.name), "rename it to "+f.name)
		}
		n.meant = f.name
		return f, true
	}
	return field{}, false
}

func (l *loader) decodeList(v reflect.Value, n *node, f field) {
	items, t := n.children, v.Type().Elem()
	if !n.is(listNode) {
		l.warn(n, f.name+" is not a list, and is read as a list of one", `start each item with "- "`)
		items = []*node{n}
	}
	list := reflect.MakeSlice(v.Type(), 0, len(items))
	for _, item := range items {
		if item.is(nullNode) {
			l.emptyItem(item, f)
			continue
		}
		element := newDefault(t).Elem()
		l.decode(element, item, f)
		if t.Kind() != reflect.String || element.Len() > 0 || item.refused || f.Tag.Get("blank") == "kept" {
			list = reflect.Append(list, element)
		} else if strings.TrimSpace(item.text) == "" {
			l.emptyItem(item, f)
		}
	}
	if list.Len() > 0 || f.Tag.Get("empty") == "kept" {
		v.Set(sortedSet(list))
	}
}

// emptyItem is most often a template's variable that came out blank. Leaving
// it out could turn "only these" into "all".
func (l *loader) emptyItem(item *node, f field) {
	if f.harmless() {
		l.warn(item, f.name+" has an empty item, which is ignored", "fill it in or remove it")
	} else {
		l.refuse(item, f.name+" has an empty item", "fill it in or remove it")
	}
}

// sortedSet sorts a list of scalars and drops its repeats. Other lists keep their order.
func sortedSet(list reflect.Value) reflect.Value {
	if kind := list.Type().Elem().Kind(); kind != reflect.String && kind != reflect.Int32 {
		return list
	}
	compare := func(a, b reflect.Value) int {
		if a.CanInt() {
			return cmp.Compare(a.Int(), b.Int())
		}
		return cmp.Compare(a.String(), b.String())
	}
	items := make([]reflect.Value, list.Len())
	for i := range items {
		items[i] = list.Index(i)
	}
	slices.SortFunc(items, compare)
	items = slices.CompactFunc(items, func(a, b reflect.Value) bool { return compare(a, b) == 0 })
	return reflect.Append(reflect.MakeSlice(list.Type(), 0, len(items)), items...)
}

func (l *loader) decodeMap(v reflect.Value, n *node, f field) {
	if !l.expect(mapNode, n, f.name) {
		return
	}
	for _, child := range n.children {
		if child.is(nullNode) {
			continue
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		element := reflect.New(v.Type().Elem()).Elem()
		l.decode(element, child, f)
		v.SetMapIndex(reflect.ValueOf(child.key).Convert(v.Type().Key()), element)
	}
}
