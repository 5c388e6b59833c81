package watchers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/pager"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
)

const (
	pageSize = 500
	// pageTimeout is the API server's own default limit on a request.
	pageTimeout = time.Minute
)

// The numbers of the fields that every list has in protobuf.
const (
	listMetaField = 1
	listItemField = 2
)

// list reads the latest state of a kind. It shrinks each page before it asks for the
// next, so that the whole objects are never all in memory. progress may be nil.
func (c *client) list(ctx context.Context, s *shrinker, progress func(objects int)) (*metainternalversion.List, error) {
	all := kube.ListOf("")
	keep := func(item runtime.Object) error {
		shrunk, ok := s.shrink(item)
		if !ok {
			return fmt.Errorf("a list of %s holds a %T", s.kind, item)
		}
		all.Items = append(all.Items, shrunk)
		return nil
	}
	var page bytes.Buffer
	var items maskingDecoder
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if err := c.readPage(ctx, s.kind, options, &page); err != nil {
			return nil, err
		}
		position, err := decodeList(page.Bytes(), &items, keep)
		if err != nil {
			return nil, err
		}
		if all.ResourceVersion = position.GetResourceVersion(); progress != nil {
			progress(len(all.Items))
		}
		// The pager needs only to know where to go on.
		return &metainternalversion.List{ListMeta: metav1.ListMeta{Continue: position.GetContinue()}}, nil
	})
	pages.PageSize, pages.FullListIfExpired = pageSize, false
	_, _, err := pages.List(ctx, metav1.ListOptions{})
	return all, err
}

// readPage replaces what is in the buffer. A page of pods is megabytes, so one buffer serves a whole list.
func (c *client) readPage(ctx context.Context, k *kind, options metav1.ListOptions, into *bytes.Buffer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pageTimeout, kube.ErrNoResponse)
	defer cancel()
	open := func() (io.ReadCloser, error) { return c.request(k, options).Stream(ctx) }
	var body io.ReadCloser
	var err error
	if c.patient {
		body, err = kube.WhileBusy(ctx, open)
	} else {
		body, err = open()
	}
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	into.Reset()
	_, err = into.ReadFrom(body)
	return err
}

// decodeList hands each item to keep. In protobuf it decodes one only when keep has returned from the last.
func decodeList(data []byte, items *maskingDecoder, keep func(runtime.Object) error) (metav1.ListInterface, error) {
	if !bytes.HasPrefix(data, protobufMagic) {
		list, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), data)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItemWithAlloc(list, keep); err != nil {
			return nil, err
		}
		return meta.ListAccessor(list)
	}
	gvk, message := unwrap(data)
	var isList bool
	if gvk.Kind, isList = strings.CutSuffix(gvk.Kind, "List"); !isList || masks[gvk] == nil {
		return nil, errors.New("the API server's answer is damaged, or is not a list")
	}
	position := &metav1.ListMeta{}
	for len(message) > 0 {
		number, value, rest, err := nextField(message)
		switch message = rest; number {
		case listMetaField:
			err = position.Unmarshal(value)
		case listItemField:
			var item runtime.Object
			if item, err = items.decode(gvk, value); err == nil {
				err = keep(item)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return position, nil
}

// objectsOf unwraps a result of list.
func objectsOf(list *metainternalversion.List) []cluster.Object {
	objects := make([]cluster.Object, 0, len(list.Items))
	for _, item := range list.Items {
		if c, ok := item.(*cached); ok {
			objects = append(objects, c.Object)
		}
	}
	return objects
}
