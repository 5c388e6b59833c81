package bed

import (
	"crypto/tls"
	"io"
	"net/http"
	"strconv"
	"strings"

	"reseat.dev/reseat/e2e/process"
)

// Metrics reads what one run of reseat serves on its secure port.
type Metrics struct {
	// Address is the host and port, for a Prometheus to scrape.
	Address string

	t      T
	client *http.Client
}

// StartWithMetrics is Start with the secure port open.
func (c *Cluster) StartWithMetrics(flags ...string) (*Reseat, Metrics) {
	c.t.Helper()
	port, err := process.FreePort()
	c.Must(err)
	// reseat makes itself a certificate, which nothing can vouch for.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	c.t.Cleanup(client.CloseIdleConnections)
	r := c.Start(append([]string{"--secure-port=" + strconv.Itoa(port)}, flags...)...)
	return r, Metrics{Address: process.Loopback(port), t: c.t, client: client}
}

// Sum adds up a metric's series that have all the labels, each written as name="value".
func (m Metrics) Sum(name string, labels ...string) float64 {
	m.t.Helper()
	response, err := m.client.Get("https://" + m.Address + "/metrics")
	must(m.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(m.t, err)

	var sum float64
	for line := range strings.Lines(string(text)) {
		matches := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		for _, label := range labels {
			matches = matches && strings.Contains(line, label)
		}
		if matches {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(m.t, err)
			sum += value
		}
	}
	return sum
}
