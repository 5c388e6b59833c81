package policy

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxNumber keeps a number of seconds within a time.Duration.
const maxNumber = 9e9

var (
	decimal     = regexp.MustCompile(`^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^0\d+$`)
)

// decodeScalar goes by a value's text, so that quoting it changes nothing.
func (l *loader) decodeScalar(v reflect.Value, n *node, f field) {
	if !l.expect(scalarNode, n, f.name) {
		return
	}
	text := strings.TrimSpace(n.text)
	switch {
	case v.Type() == durationType:
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			l.refuse(n, fmt.Sprintf("%s: %s is not a duration", f.name, quote(text)), "write it with a unit, such as 90s, 5m or 24h")
			return
		}
		v.SetInt(int64(d))
	case v.Kind() == reflect.Bool:
		b, ok := parseBool(text)
		if !ok {
			l.refuse(n, fmt.Sprintf("%s: %s is neither true nor false", f.name, quote(text)), "write true or false")
		}
		v.SetBool(b)
	case v.Kind() == reflect.String:
		v.SetString(l.choice(text, n, f))
	default:
		l.decodeNumber(v, text, n, f)
	}
}

// parseBool reads YAML 1.1's words too, as Kubernetes does.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

func isTrue(n *node) bool {
	value, _ := parseBool(n.value())
	return value
}

// choice checks a string against its field's enum. It returns "" for one to leave out.
func (l *loader) choice(text string, n *node, f field) string {
	allowed := f.enum()
	if allowed == nil || text == "" || slices.Contains(allowed, text) {
		return text
	}
	if i := slices.IndexFunc(allowed, func(a string) bool { return fold(a) == fold(text) }); i >= 0 {
		l.warn(n, fmt.Sprintf("%s is read as %s", quote(text), allowed[i]), "write "+quote(allowed[i]))
		return allowed[i]
	}
	message, fix := fmt.Sprintf("%s is not a value of %s", quote(text), f.name), "use one of "+strings.Join(allowed, ", ")
	if meant := closest(text, allowed); meant != "" {
		fix = "did you mean " + meant + "?"
	}
	if f.harmless() {
		l.warn(n, message+", and is ignored", fix)
		return ""
	}
	l.refuse(n, message, fix)
	return text
}

func (l *loader) decodeNumber(v reflect.Value, text string, n *node, f field) {
	x, ok := l.number(text, n, f.name)
	least, _ := strconv.ParseFloat(f.Tag.Get("min"), 64) // no tag is zero
	switch {
	case !ok:
	case x < least:
		l.refuse(n, fmt.Sprintf("%s: %s is too small", f.name, text), fmt.Sprintf("use %.0f or more", least))
	case x > maxNumber, v.CanInt() && v.OverflowInt(int64(x)):
		l.refuse(n, fmt.Sprintf("%s: %s is too large", f.name, quote(text)), "use a smaller number, or leave the setting out")
	case v.CanFloat():
		v.SetFloat(x)
	case x != math.Trunc(x):
		l.refuse(n, fmt.Sprintf("%s: %s is not a whole number", f.name, quote(text)), "round it")
	default:
		v.SetInt(int64(x))
	}
}

// number reads a decimal, which Helm may have printed as 6.048e+05.
func (l *loader) number(text string, n *node, name string) (float64, bool) {
	if x, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64); err == nil && decimal.MatchString(text) {
		if leadingZero.MatchString(text) && x >= 8 {
			l.warn(n, fmt.Sprintf("%s: %s is read as decimal, where other tools may read octal", name, quote(text)), "drop the leading zero")
		}
		return x, true
	}
	if d, err := time.ParseDuration(text); err == nil && strings.HasSuffix(name, "Seconds") {
		l.warn(n, fmt.Sprintf("%s: %s is read as %.0f seconds", name, quote(text), d.Seconds()), "write the number of seconds")
		return d.Seconds(), true
	}
	l.refuse(n, fmt.Sprintf("%s: %s is not a number", name, quote(text)), "write digits only, with no unit")
	return 0, false
}

func (l *loader) decodeText(v reflect.Value, n *node, f field) {
	text := n.text
	if v.Type() == reflect.TypeFor[Days]() && n.is(listNode) {
		days := make([]string, len(n.children))
		for i, item := range n.children {
			days[i] = item.value()
		}
		text = strings.Join(days, ",")
		if text == "" {
			l.refuse(n, "days is an empty list", "name the days, or leave the key out for all of them")
		}
	} else if !l.expect(scalarNode, n, f.name) {
		return
	}
	target, _ := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()) // isText has checked
	if err := target.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
		l.refuse(n, fmt.Sprintf("%s cannot be read", f.name), err.Error())
	}
}

// FormatDuration writes a duration as people do, "5m" for "5m0s".
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
