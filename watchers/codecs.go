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

// listItemField is the number of the field Items in every list.
const listItemField = 2

var protobufMagic = []byte("k8s\x00")

// masks has the mask of each watched kind, and of its list.
var masks = func() map[schema.GroupVersionKind]mask {
	all := map[schema.GroupVersionKind]mask{}
	for _, k := range slices.Concat(kinds, []*kind{nodeLeases}) {
		version := k.resource.GroupVersion()
		all[version.WithKind(string(k.name))] = k.unread
		all[version.WithKind(string(k.name)+"List")] = mask{listItemField: {inside: k.unread}}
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
	whole, masked []byte
	pods          podDecoder
}

func (s *maskingSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	envelope := runtime.Unknown{Raw: s.whole[:0]}
	encoded, isProtobuf := bytes.CutPrefix(data, protobufMagic)
	if into != nil || !isProtobuf || envelope.Unmarshal(encoded) != nil || masks[envelope.GroupVersionKind()] == nil {
		return s.Serializer.Decode(data, defaults, into)
	}
	s.whole = envelope.Raw
	gvk := envelope.GroupVersionKind()
	object, err := s.unmarshal(gvk)
	return object, &gvk, err
}

func (s *maskingSerializer) unmarshal(gvk schema.GroupVersionKind) (object runtime.Object, err error) {
	if s.masked, err = masks[gvk].apply(s.masked[:0], s.whole); err != nil {
		return nil, err
	}
	if gvk.Kind == string(cluster.KindPod) {
		return s.pods.decode(s.masked)
	}
	if object, err = scheme.Scheme.New(gvk); err != nil {
		return nil, err
	}
	message, ok := object.(interface{ Unmarshal([]byte) error })
	if !ok {
		return nil, fmt.Errorf("%s has no protobuf encoding", gvk.Kind)
	}
	return object, message.Unmarshal(s.masked)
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
