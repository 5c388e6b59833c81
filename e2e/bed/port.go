package bed

import (
	"crypto/tls"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A Port is where one reseat serves its probes and metrics.
type Port struct {
	Address string
	// Flag makes reseat serve there.
	Flag string

	t T
}

// NewPort picks a free port on loopback.
func NewPort(t T) *Port {
	t.Helper()
	address := FreeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	return &Port{Address: address, Flag: "--secure-port=" + port, t: t}
}

// StartWithMetrics is Start with the secure port open.
func (c *Cluster) StartWithMetrics(flags ...string) (*Reseat, *Port) {
	c.t.Helper()
	port := NewPort(c.t)
	return c.Start(append([]string{port.Flag}, flags...)...), port
}

// Like the kubelet, it takes any certificate.
var prober = &http.Client{
	Timeout:   10 * time.Second,
	Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true},
}

// Get returns a path's status and body. The status is 0 if nothing answers.
func (p *Port) Get(path string) (status int, body string) {
	response, err := prober.Get("https://" + p.Address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// AwaitStatus waits until a path answers with the status.
func (p *Port) AwaitStatus(path string, want int) {
	p.t.Helper()
	await(p.t, path+" to answer "+strconv.Itoa(want), func() bool {
		status, _ := p.Get(path)
		return status == want
	})
}

// Sum adds up a metric's series that have all the labels, each written as name="value".
func (p *Port) Sum(name string, labels ...string) float64 {
	p.t.Helper()
	status, body := p.Get("/metrics")
	if status != http.StatusOK {
		p.t.Fatalf("/metrics answered %d: %s", status, body)
	}
	sum, _ := p.sum(body, name, labels)
	return sum
}

func (p *Port) sum(body, name string, labels []string) (sum float64, found bool) {
lines:
	for line := range strings.SplitSeq(body, "\n") {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		must(p.t, err)
		sum, found = sum+value, true
	}
	return sum, found
}

// AwaitMetric waits until such series exist, and add up to the value.
func (p *Port) AwaitMetric(want float64, name string, labels ...string) {
	p.t.Helper()
	what := name + "{" + strings.Join(labels, ",") + "} to be " + strconv.FormatFloat(want, 'g', -1, 64)
	await(p.t, what, func() bool {
		_, body := p.Get("/metrics")
		sum, found := p.sum(body, name, labels)
		return found && sum == want
	})
}
