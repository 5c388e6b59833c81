package kube

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

const retryDelay = 500 * time.Millisecond

var errUnwell = apierrors.NewInternalError(errors.New("oops"))

func settings(value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "settings"}, Data: map[string]string{"key": value}}
}

// follow tells each value that differs from the last.
func follow(t *testing.T, client *fake.Clientset) *story {
	var values story
	last := ""
	go ConfigMap(client.CoreV1().ConfigMaps("ns"), "settings").Follow(t.Context(), retryDelay, func(object *corev1.ConfigMap) {
		value := "absent"
		if object != nil {
			value = object.Data["key"]
		}
		if value != last {
			last = value
			values.add(value)
		}
	}, func(error) {})
	return &values
}

func TestFollowReportsTheReadAndEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		configMaps, values := client.CoreV1().ConfigMaps("ns"), follow(t, client)
		values.expect(t, "absent")
		_, createErr := configMaps.Create(t.Context(), settings("a"), metav1.CreateOptions{})
		_, updateErr := configMaps.Update(t.Context(), settings("b"), metav1.UpdateOptions{})
		if err := errors.Join(createErr, updateErr, configMaps.Delete(t.Context(), "settings", metav1.DeleteOptions{})); err != nil {
			t.Fatal(err)
		}
		values.expect(t, "a", "b", "absent")
	})
}

func TestFollowKeepsUpByReadingWhileTheWatchFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(settings("a"))
		client.PrependWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) { return true, nil, errUnwell })
		values := follow(t, client)
		time.Sleep(time.Minute)
		values.expect(t, "a")
		if _, err := client.CoreV1().ConfigMaps("ns").Update(t.Context(), settings("b"), metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * retryDelay)
		values.expect(t, "b")
	})
}

func TestFollowIsSilentAndBacksOffWhileItCannotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(settings("a"))
		var mended atomic.Bool
		client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return !mended.Load(), nil, errUnwell })
		values := follow(t, client)
		time.Sleep(time.Minute)
		values.expect(t)
		if reads := len(client.Actions()); reads > 25 {
			t.Errorf("%d reads in a minute", reads)
		}
		mended.Store(true)
		time.Sleep(maxRetryDelay + 2*time.Second)
		values.expect(t, "a")
	})
}
