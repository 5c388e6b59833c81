package watchers

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// Field numbers of the envelopes that the API server wraps objects in.
const (
	eventTypeField, eventObjectField = 1, 2 // metav1.WatchEvent
	extensionRawField                = 1    // runtime.RawExtension
	unknownRawField                  = 2    // runtime.Unknown
	listMetaField, listItemField     = 1, 2 // every list
)

const maxEventSize = 16 << 20

var protobufMagic = []byte("k8s\x00")

// decoder reads objects of one kind, one at a time. It asks for protobuf, and
// takes JSON too, because some proxies speak nothing else.
type decoder struct {
	kind          *kind
	frame, masked []byte
}

func isJSON(data []byte) bool { return len(data) > 0 && data[0] == '{' }

// unwrap returns the message inside a top-level protobuf object.
func unwrap(data []byte) ([]byte, error) {
	envelope, ok := bytes.CutPrefix(data, protobufMagic)
	if !ok {
		return nil, errors.New("the answer is neither Kubernetes protobuf nor JSON")
	}
	return fieldOf(envelope, unknownRawField)
}

func (d *decoder) fromProtobuf(message []byte) (object apiObject, err error) {
	if d.masked, err = d.kind.unread.apply(d.masked[:0], message); err != nil {
		return nil, err
	}
	object = d.kind.empty()
	return object, object.Unmarshal(d.masked)
}

func (d *decoder) fromJSON(text []byte) (apiObject, error) {
	object := d.kind.empty()
	return object, json.Unmarshal(text, object)
}

// page hands each item of a list to visit.
func (d *decoder) page(data []byte, visit func(apiObject)) (meta metav1.ListMeta, err error) {
	if isJSON(data) {
		return d.jsonPage(data, visit)
	}
	list, err := unwrap(data)
	for err == nil && len(list) > 0 {
		number, value, rest, fieldErr := nextField(list)
		switch list, err = rest, fieldErr; number {
		case listMetaField:
			err = meta.Unmarshal(value)
		case listItemField:
			var object apiObject
			if object, err = d.fromProtobuf(value); err == nil {
				visit(object)
			}
		}
	}
	return meta, err
}

func (d *decoder) jsonPage(data []byte, visit func(apiObject)) (metav1.ListMeta, error) {
	var list metav1.List
	if err := json.Unmarshal(data, &list); err != nil {
		return list.ListMeta, err
	}
	for _, item := range list.Items {
		object, err := d.fromJSON(item.Raw)
		if err != nil {
			return list.ListMeta, err
		}
		visit(object)
	}
	return list.ListMeta, nil
}

type event struct {
	what   watch.EventType
	object apiObject
}

// event reads a watch's next event. It returns io.EOF only if the server ended
// the watch in good order, and an error event as an error.
func (d *decoder) event(body *bufio.Reader) (event, error) {
	first, err := body.Peek(1)
	if err != nil {
		return event{}, err
	}
	read := d.protobufEvent
	if isJSON(first) {
		read = d.jsonEvent
	}
	e, err := read(body)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return e, err
}

func (d *decoder) protobufEvent(body *bufio.Reader) (event, error) {
	var header [4]byte
	if _, err := io.ReadFull(body, header[:]); err != nil {
		return event{}, err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size < 0 || size > maxEventSize {
		return event{}, fmt.Errorf("a watch event of %d bytes is too large", size)
	}
	d.frame = slices.Grow(d.frame[:0], size)[:size]
	if _, err := io.ReadFull(body, d.frame); err != nil {
		return event{}, err
	}
	what, whatErr := fieldOf(d.frame, eventTypeField)
	extension, extensionErr := fieldOf(d.frame, eventObjectField)
	raw, rawErr := fieldOf(extension, extensionRawField)
	message, messageErr := unwrap(raw)
	if err := errors.Join(whatErr, extensionErr, rawErr, messageErr); err != nil {
		return event{}, err
	}
	if watch.EventType(what) == watch.Error {
		var failure apierrors.StatusError
		if err := failure.ErrStatus.Unmarshal(message); err != nil {
			return event{}, err
		}
		return event{}, &failure
	}
	object, err := d.fromProtobuf(message)
	return event{watch.EventType(what), object}, err
}

func (d *decoder) jsonEvent(body *bufio.Reader) (event, error) {
	line, err := body.ReadBytes('\n')
	if err != nil {
		return event{}, err
	}
	var envelope metav1.WatchEvent
	if err := json.Unmarshal(line, &envelope); err != nil {
		return event{}, err
	}
	if watch.EventType(envelope.Type) == watch.Error {
		var failure apierrors.StatusError
		if err := json.Unmarshal(envelope.Object.Raw, &failure.ErrStatus); err != nil {
			return event{}, err
		}
		return event{}, &failure
	}
	object, err := d.fromJSON(envelope.Object.Raw)
	return event{watch.EventType(envelope.Type), object}, err
}
