package watchers

import (
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	beat = 4 * time.Second
	// hangWait is how late the server may be, with nothing else heard from it.
	hangWait = 4 * time.Second
)

// takePulse tells a hung server from a quiet cluster, which look the same to a
// watch. It keeps one short, empty watch open. If the server neither answers nor
// ends that on time, every connection is closed, which breaks the real watches
// and makes them start afresh.
func (c *client) takePulse(ctx context.Context) {
	namespaces := &kind{resource: core("namespaces")}
	options := &metav1.ListOptions{
		Watch: true, ResourceVersion: "0", TimeoutSeconds: ptr.To(int64(beat.Seconds())),
		FieldSelector: metav1.ObjectNameField + "=" + corev1.NamespaceDefault + ".none",
	}
	for ctx.Err() == nil {
		began, heard := time.Now(), c.heard.Load()
		r, err := c.get(ctx, namespaces, options, hangWait)
		if err == nil {
			r.patience = beat + hangWait
			heard, err = c.drain(r)
		}
		if errors.Is(err, errSilent) && c.heard.Load() == heard {
			c.dialer.CloseAll()
		}
		sleep(ctx, time.Second-time.Since(began))
	}
}

// drain waits for a beat to end. It returns the count of reads at the time when
// the end was due.
func (c *client) drain(r *response) (heard uint64, err error) {
	defer r.close()
	atDue := make(chan uint64, 1)
	due := time.AfterFunc(beat, func() { atDue <- c.heard.Load() })
	_, err = io.Copy(io.Discard, r)
	if !due.Stop() {
		heard = <-atDue
	}
	return heard, err
}
