package watchers

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
)

// These are field numbers in metrics.k8s.io. That API has no pages, so client-go would hold a
// kilobyte for each pod at every poll, and reading its JSON item by item takes four times the CPU.
const (
	metadataField, timestampField, windowField, measuresField = 1, 2, 3, 4 // NodeMetrics and PodMetrics
	nameField, namespaceField                                 = 1, 3       // metav1.ObjectMeta
	containerUsageField                                       = 2          // ContainerMetrics
	unknownRawField                                           = 2          // runtime.Unknown
	entryKeyField, entryValueField                            = 1, 2       // every map
)

const maxItemSize = 16 << 20

// eachProtobufItem reads a list that follows protobufMagic, holding one item at a time.
func eachProtobufItem(in *bufio.Reader, ofPods bool, visit func(*metricsItem)) error {
	size, err := seekField(in, unknownRawField)
	if err != nil {
		return errors.Join(errors.New("the answer is no list"), err)
	}
	var message []byte
	var item metricsItem
	rest := &io.LimitedReader{R: in, N: int64(size)}
	for list := bufio.NewReader(rest); ; {
		size, err := seekField(list, listItemField)
		switch {
		case errors.Is(err, io.EOF) && rest.N > 0:
			return io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case size > maxItemSize:
			return fmt.Errorf("an item of %d bytes is too large", size)
		}
		message = slices.Grow(message[:0], size)[:size]
		if _, err := io.ReadFull(list, message); err != nil {
			return err
		}
		item = metricsItem{Containers: item.Containers[:0]}
		if err := item.unmarshal(message, ofPods); err != nil {
			return err
		}
		visit(&item)
	}
}

// seekField skips to the value of a field, and returns its size. All fields must be strings or messages.
func seekField(in *bufio.Reader, wanted protowire.Number) (int, error) {
	for {
		tag, err := binary.ReadUvarint(in)
		if err != nil {
			return 0, err
		}
		size, err := binary.ReadUvarint(in)
		number, encoding := protowire.DecodeTag(tag)
		switch {
		case err != nil:
			return 0, io.ErrUnexpectedEOF
		case encoding != protowire.BytesType || size >= 1<<31:
			return 0, fmt.Errorf("field %d is malformed", number)
		case number == wanted:
			return int(size), nil
		}
		if _, err := in.Discard(int(size)); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
	}
}

func (m *metricsItem) unmarshal(message []byte, ofPod bool) error {
	return eachField(message, func(number protowire.Number, value []byte) error {
		switch {
		case number == metadataField:
			name, nameErr := fieldOf(value, nameField)
			namespace, namespaceErr := fieldOf(value, namespaceField)
			m.Metadata.Name, m.Metadata.Namespace = string(name), string(namespace)
			return cmp.Or(nameErr, namespaceErr)
		case number == timestampField:
			return m.Timestamp.Unmarshal(value)
		case number == windowField:
			return m.Window.Unmarshal(value)
		case number == measuresField && ofPod:
			m.Containers = append(m.Containers, metricsPart{})
			return m.Containers[len(m.Containers)-1].unmarshalContainer(value)
		case number == measuresField:
			return m.unmarshalEntry(value)
		}
		return nil
	})
}

func (p *metricsPart) unmarshalContainer(message []byte) error {
	return eachField(message, func(number protowire.Number, value []byte) error {
		if number == containerUsageField {
			return p.unmarshalEntry(value)
		}
		return nil
	})
}

// unmarshalEntry reads one entry of a ResourceList.
func (p *metricsPart) unmarshalEntry(entry []byte) error {
	key, keyErr := fieldOf(entry, entryKeyField)
	value, valueErr := fieldOf(entry, entryValueField)
	read := figure{given: true}
	err := read.Unmarshal(value)
	switch corev1.ResourceName(key) {
	case corev1.ResourceCPU:
		p.Usage.CPU = read
	case corev1.ResourceMemory:
		p.Usage.Memory = read
	default:
	}
	return cmp.Or(keyErr, valueErr, err)
}

func eachField(message []byte, visit func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, value, rest, err := nextField(message)
		if err == nil {
			err = visit(number, value)
		}
		if err != nil {
			return err
		}
		message = rest
	}
	return nil
}
