package watchers

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/randfill"
)

// If this fails, a shrinker has begun to read a field that its row lists as unread.
func TestMasksDropNothingThatIsRead(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(99), resource.DecimalSI)
		},
		func(s *metav1.LabelSelector, _ randfill.Continue) { s.MatchLabels = map[string]string{"app": "web"} },
	)
	for _, k := range slices.Concat(kinds, []*kind{nodeLeases}) {
		for range 20 {
			original, whole := k.empty(), k.empty()
			fill.Fill(original)
			encoder, _ := original.(marshaler)
			message, err := encoder.Marshal()
			if err != nil {
				t.Fatal(err)
			}
			masked, err := (&decoder{kind: k}).fromProtobuf(message)
			if err := errors.Join(err, whole.Unmarshal(message)); err != nil {
				t.Fatal(err)
			}
			if masked.GetManagedFields() != nil {
				t.Fatalf("%s: managedFields were decoded", k)
			}
			if got, want := k.shrink(masked), k.shrink(whole); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s shrink to\n%+v\nwith the mask, and without it to\n%+v", k, got, want)
			}
		}
	}
}

func TestAWatchCutShortIsNoOrderlyEnd(t *testing.T) {
	for _, s := range []*server{{}, {json: true}} {
		recorder := httptest.NewRecorder()
		s.emit(recorder, watch.Added, pod("a"))
		whole := recorder.Body.Bytes()
		for size := 1; size < len(whole); size++ {
			_, err := (&decoder{kind: kinds[0]}).event(bufio.NewReader(bytes.NewReader(whole[:size])))
			if err == nil || errors.Is(err, io.EOF) {
				t.Fatalf("%d of %d bytes gave %v", size, len(whole), err)
			}
		}
	}
}

func TestAPageThatIsNoListIsAnError(t *testing.T) {
	for _, body := range []string{"", "<html>", "{broken", "k8s\x00\x12\x7f", "k8s\x00\x12\x02\x12\x7f"} {
		if _, err := (&decoder{kind: kinds[0]}).page([]byte(body), func(apiObject) {}); err == nil {
			t.Errorf("%q was taken for an empty list", body)
		}
	}
}
