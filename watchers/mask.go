package watchers

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// mask names fields of a protobuf message to leave out before it is decoded,
// which is far cheaper than decoding and then dropping them. It is indexed by field number.
type mask []fieldMask

// fieldMask says what becomes of one field. The zero value keeps it whole.
type fieldMask struct {
	// keep, unless it is nil, decides by the field's bytes whether it stays.
	keep   func(value []byte) bool
	inside mask
}

func never([]byte) bool { return false }

// maskOf turns paths of Go field names, such as "Spec.Containers.Env", into a
// mask. It panics on a path that the type doesn't have.
func maskOf(message reflect.Type, paths []string) mask {
	var m mask
	for _, path := range paths {
		m = m.with(message, strings.Split(path, "."), never)
	}
	return m
}

// with has the field at the path kept only if keep says so.
func (m mask) with(message reflect.Type, path []string, keep func([]byte) bool) mask {
	number, inner := protobufField(message, path[0])
	for len(m) <= int(number) {
		m = append(m, fieldMask{})
	}
	if len(path) == 1 {
		m[number].keep = keep
	} else {
		m[number].inside = m[number].inside.with(inner, path[1:], keep)
	}
	return m
}

func protobufField(message reflect.Type, name string) (protowire.Number, reflect.Type) {
	for message.Kind() != reflect.Struct {
		message = message.Elem()
	}
	field, _ := message.FieldByName(name)
	_, tag, _ := strings.Cut(field.Tag.Get("protobuf"), ",")
	tag, _, _ = strings.Cut(tag, ",")
	number, err := strconv.ParseInt(tag, 10, 32)
	if err != nil {
		panic(fmt.Sprintf("%v has no protobuf field %s", message, name))
	}
	return protowire.Number(number), field.Type
}

// apply appends the message to out, without the masked fields.
func (m mask) apply(out, message []byte) ([]byte, error) { return m.sift(out, message, false) }

// pick appends the fields that apply leaves out, and no others.
func (m mask) pick(out, message []byte) ([]byte, error) { return m.sift(out, message, true) }

func (m mask) sift(out, message []byte, wantMasked bool) ([]byte, error) {
	for len(message) > 0 {
		number, value, rest, err := nextField(message)
		if err != nil {
			return nil, err
		}
		var field fieldMask
		if int(number) < len(m) {
			field = m[number]
		}
		switch masked := field.keep != nil && !field.keep(value); {
		case !masked && field.inside != nil:
			// The length isn't known yet, so it gets a varint padded to four bytes.
			out = append(protowire.AppendTag(out, number, protowire.BytesType), 0, 0, 0, 0)
			start := len(out)
			if out, err = field.inside.sift(out, value, wantMasked); err != nil {
				return nil, err
			}
			size := len(out) - start
			for i := range 4 {
				out[start-4+i] = byte(size>>(7*i)&0x7f | 0x80)
			}
			out[start-1] &^= 0x80
		case masked == wantMasked:
			out = append(out, message[:len(message)-len(rest)]...)
		}
		message = rest
	}
	return out, nil
}

// nextField splits off a message's first field. The value of a number is its encoded bytes.
func nextField(message []byte) (number protowire.Number, value, rest []byte, err error) {
	number, encoding, tagSize := protowire.ConsumeTag(message)
	if tagSize < 0 {
		return 0, nil, nil, protowire.ParseError(tagSize)
	}
	var size int
	if message = message[tagSize:]; encoding == protowire.BytesType {
		value, size = protowire.ConsumeBytes(message)
	} else {
		size = protowire.ConsumeFieldValue(number, encoding, message)
		value = message[:max(0, size)]
	}
	if size < 0 {
		return 0, nil, nil, protowire.ParseError(size)
	}
	return number, value, message[size:], nil
}

// fieldOf returns one field of a message without copying it, or nil.
func fieldOf(message []byte, wanted protowire.Number) ([]byte, error) {
	for len(message) > 0 {
		number, value, rest, err := nextField(message)
		if err != nil || number == wanted {
			return value, err
		}
		message = rest
	}
	return nil, nil
}
