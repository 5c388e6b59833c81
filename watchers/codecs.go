package watchers

import (
	"bytes"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"reseat.dev/reseat/internal/cluster"
)

// The numbers of the fields of runtime.Unknown, which is the envelope of every object in protobuf.
const (
	envelopeTypeField    = 1
	envelopeMessageField = 2
)

var protobufMagic = []byte("k8s\x00")

// masks has the mask of each watched kind.
var masks = func() map[schema.GroupVersionKind]mask {
	all := map[schema.GroupVersionKind]mask{}
	for _, k := range slices.Concat(kinds, []*kind{nodeLeases}) {
		all[k.resource.GroupVersion().WithKind(string(k.name))] = k.unread
	}
	return all
}()

// maskingCodecs are client-go's codecs, except that protobuf is masked before it is decoded.
type maskingCodecs struct{ runtime.NegotiatedSerializer }

// SupportedMediaTypes is called once for each response. It returns new serializers
// each time, so they can reuse their buffers without a lock.
func (c maskingCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	types := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i := range types {
		if info := &types[i]; info.MediaType == runtime.ContentTypeProtobuf {
			stream := *info.StreamSerializer
			stream.Serializer = &eventSerializer{Serializer: stream.Serializer}
			info.Serializer, info.StreamSerializer = &maskingSerializer{Serializer: info.Serializer}, &stream
		}
	}
	return types
}

// maskingSerializer decodes the watched kinds, and leaves all else to client-go's serializer.
type maskingSerializer struct {
	runtime.Serializer
	decoder maskingDecoder
}

func (s *maskingSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	gvk, message := unwrap(data)
	if into != nil || masks[gvk] == nil {
		return s.Serializer.Decode(data, defaults, into)
	}
	object, err := s.decoder.decode(gvk, message)
	return object, &gvk, err
}

// unwrap takes a message out of its envelope, without copying it. The kind is zero unless the data is sound protobuf.
func unwrap(data []byte) (gvk schema.GroupVersionKind, message []byte) {
	envelope, isProtobuf := bytes.CutPrefix(data, protobufMagic)
	encodedType, _ := fieldOf(envelope, envelopeTypeField)
	message, err := fieldOf(envelope, envelopeMessageField)
	var of runtime.TypeMeta
	if !isProtobuf || message == nil || err != nil || of.Unmarshal(encodedType) != nil {
		return schema.GroupVersionKind{}, nil
	}
	return of.GroupVersionKind(), message
}

// maskingDecoder decodes the objects of one watch or list, one after another.
type maskingDecoder struct {
	masked []byte
	pods   podDecoder
}

func (d *maskingDecoder) decode(gvk schema.GroupVersionKind, message []byte) (object runtime.Object, err error) {
	if d.masked, err = masks[gvk].apply(d.masked[:0], message); err != nil {
		return nil, err
	}
	if gvk.Kind == string(cluster.KindPod) {
		return d.pods.decode(d.masked)
	}
	if object, err = scheme.Scheme.New(gvk); err != nil {
		return nil, err
	}
	unmarshaler, ok := object.(interface{ Unmarshal([]byte) error })
	if !ok {
		return nil, fmt.Errorf("%s has no protobuf encoding", gvk.Kind)
	}
	return object, unmarshaler.Unmarshal(d.masked)
}

// eventSerializer saves allocating a copy of each object in a watch. client-go
// decodes one event's object before it reads the next, so one buffer serves them all.
type eventSerializer struct {
	runtime.Serializer
	object []byte
}

func (s *eventSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	event, ok := into.(*metav1.WatchEvent)
	if !ok {
		return s.Serializer.Decode(data, defaults, into)
	}
	*event = metav1.WatchEvent{Object: runtime.RawExtension{Raw: s.object[:0]}}
	err := event.Unmarshal(data)
	s.object = event.Object.Raw
	return event, defaults, err
}
