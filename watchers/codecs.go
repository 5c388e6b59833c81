package watchers

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// masks has the mask of each watched kind, and of its list.
var masks = func() map[schema.GroupVersionKind]mask {
	const itemsField = 2 // in every list
	all := map[schema.GroupVersionKind]mask{}
	for _, k := range slices.Concat(kinds, []*kind{nodeLeases}) {
		version := k.resource.GroupVersion()
		all[version.WithKind(string(k.name))] = k.unread
		all[version.WithKind(string(k.name)+"List")] = mask{itemsField: k.unread}
	}
	return all
}()

// maskingCodecs are client-go's codecs, except that protobuf is masked before it is decoded.
type maskingCodecs struct{ runtime.NegotiatedSerializer }

func (c maskingCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	types := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i := range types {
		if types[i].MediaType == runtime.ContentTypeProtobuf {
			types[i].Serializer = maskingSerializer{types[i].Serializer}
		}
	}
	return types
}

type maskingSerializer struct{ runtime.Serializer }

var maskBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s maskingSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	var envelope runtime.Unknown
	_, gvk, err := s.Serializer.Decode(data, defaults, &envelope)
	if err != nil || into != nil || masks[*gvk] == nil {
		return s.Serializer.Decode(data, defaults, into)
	}
	object, err := scheme.Scheme.New(*gvk)
	if err != nil {
		return nil, gvk, err
	}
	message, ok := object.(interface{ Unmarshal([]byte) error })
	if !ok {
		return nil, gvk, fmt.Errorf("%s has no protobuf encoding", gvk.Kind)
	}
	buffer, _ := maskBuffers.Get().(*[]byte)
	defer maskBuffers.Put(buffer)
	if *buffer, err = masks[*gvk].apply((*buffer)[:0], envelope.Raw); err != nil {
		return nil, gvk, err
	}
	return object, gvk, message.Unmarshal(*buffer)
}
