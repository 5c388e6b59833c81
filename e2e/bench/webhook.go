package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	certutil "k8s.io/client-go/util/cert"

	"reseat.dev/reseat/e2e/process"
)

const (
	reviewsPerSecond = 200
	reviewSeconds    = 20
)

// A webhook is where the subject is told to serve one.
type webhook struct {
	address string
	roots   *x509.CertPool
}

// newWebhook writes a certificate to a folder, and returns the subject's flags.
func newWebhook(dir string) (*webhook, []string, error) {
	port, portErr := process.FreePort()
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err := errors.Join(portErr, err); err != nil {
		return nil, nil, err
	}
	w := &webhook{process.Loopback(port), x509.NewCertPool()}
	w.roots.AppendCertsFromPEM(cert)
	err = errors.Join(os.WriteFile(filepath.Join(dir, "tls.crt"), cert, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	return w, []string{"--pin", "--pin-address=" + w.address, "--pin-cert-dir=" + dir}, err
}

// review asks the webhook about new pods as the API server would: at a steady rate, whether or not the answers keep up.
func (s *session) review(ctx context.Context) error {
	pods, err := s.plane.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	pod := &pods.Items[0]
	pod.Spec.NodeName = ""
	body, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: "review", Operation: admissionv1.Create, Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"},
			Namespace: pod.Namespace, Object: runtime.RawExtension{Object: pod},
		},
	})
	if err != nil {
		return err
	}
	// The API server calls a Service's webhook over HTTP/1.1, with client-go's pool of connections.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 25, TLSClientConfig: &tls.Config{RootCAs: s.webhook.roots}}}
	ask := func() error {
		response, err := client.Post("https://"+s.webhook.address+"/pin", "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("the webhook answered %s", response.Status)
		}
		return err
	}
	if err := ask(); err != nil { // this one opens the connection
		return err
	}
	waits, failures := make([]float64, reviewsPerSecond*reviewSeconds), make([]error, reviewsPerSecond*reviewSeconds)
	share, err := s.share(func() error {
		var calls sync.WaitGroup
		defer calls.Wait()
		ticks := time.Tick(time.Second / reviewsPerSecond)
		for i := range waits {
			<-ticks
			calls.Go(func() {
				began := time.Now()
				failures[i] = ask()
				waits[i] = 1000 * time.Since(began).Seconds()
			})
		}
		return ctx.Err()
	})
	slices.Sort(waits)
	s.record("review p50", waits[len(waits)/2])
	s.record("review p99", waits[len(waits)*99/100])
	s.record("review CPU", share)
	return errors.Join(append(failures, err)...)
}
