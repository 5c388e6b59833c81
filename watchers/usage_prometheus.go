package watchers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/cluster"
	policies "reseat.dev/reseat/internal/policy"
)

const (
	accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount/"
	tokenKey      = "prometheusAuthToken"
	// largestAnswer is several times what a figure for each of 5,000 nodes takes.
	largestAnswer = 16 << 20
	// hiddenRange is assumed of a query that names none, such as a recording rule.
	hiddenRange = 4 * time.Minute
)

// newPrometheusClient trusts the system's authorities, the cluster's, and the one
// that OpenShift signs its services with.
func newPrometheusClient(config *rest.Config) *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(config.CAData)
	if config.CAFile != "" {
		for _, file := range []string{config.CAFile, strings.TrimSuffix(config.CAFile, "ca.crt") + "service-ca.crt"} {
			if certificates, err := os.ReadFile(file); err == nil {
				roots.AppendCertsFromPEM(certificates)
			}
		}
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute,
			TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		},
		// The token is for the server that the policy names, and no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (s *Sampler) pollPrometheus(ctx context.Context, poll *cluster.Poll, query string, server *policies.Prometheus) error {
	address, err := url.Parse(server.URL)
	if err != nil {
		return errors.New("the provider's url can't be read")
	}
	token, err := s.token(ctx, server, address)
	if err != nil {
		return err
	}
	vector, err := s.query(ctx, address, query, token)
	if err != nil {
		if token != "" {
			// A proxy may repeat the request's headers in its complaint.
			return errors.New(strings.ReplaceAll(err.Error(), token, "(token)"))
		}
		return err
	}
	poll.Repeat = pollsPerScrape * s.interval
	poll.Nodes, err = sharesOf(vector, cluster.Sample{At: time.Now(), Window: longestRange(query) + poll.Repeat})
	return err
}

// token is read anew each time, since both kinds are rotated.
func (s *Sampler) token(ctx context.Context, server *policies.Prometheus, address *url.URL) (string, error) {
	reference := server.AuthToken.SecretReference
	if reference == nil {
		// This token can evict pods, so it never travels in the clear.
		if s.accountToken == "" || address.Scheme != "https" || address.User != nil {
			return "", nil
		}
		token, err := os.ReadFile(s.accountToken)
		return strings.TrimSpace(string(token)), err
	}
	var secret corev1.Secret
	err := s.api.Get().AbsPath("/api/v1").Namespace(reference.Namespace).Resource("secrets").Name(reference.Name).MaxRetries(0).Do(ctx).Into(&secret)
	if err != nil {
		return "", fmt.Errorf("reading the token in Secret %s/%s: %w", reference.Namespace, reference.Name, err)
	}
	token := strings.TrimSpace(string(secret.Data[tokenKey]))
	if token == "" {
		return "", fmt.Errorf("there is no %s in Secret %s/%s", tokenKey, reference.Namespace, reference.Name)
	}
	return token, nil
}

func (s *Sampler) query(ctx context.Context, address *url.URL, query, token string) (model.Vector, error) {
	address = address.JoinPath("api/v1/query")
	parameters := address.Query()
	parameters.Set("query", query)
	address.RawQuery = parameters.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.prometheus.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("asking %s: %w", address.Host, failure.Err) // the whole address may hold a secret
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	var answer struct {
		Error string
		Data  struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	err = json.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(&answer)
	switch {
	case answer.Error != "":
		return nil, fmt.Errorf("%s refused the query: %q", address.Host, answer.Error)
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d %s", address.Host, response.StatusCode, http.StatusText(response.StatusCode))
	case err != nil:
		return nil, fmt.Errorf("reading the answer of %s: %w", address.Host, err)
	case answer.Data.ResultType != model.ValVector.String():
		return nil, fmt.Errorf("the query gives a %q, and must give an instant vector", answer.Data.ResultType)
	}
	var vector model.Vector
	err = json.Unmarshal(answer.Data.Result, &vector)
	return vector, err
}

// sharesOf keeps the figures that make sense, and says what is wrong with one that doesn't.
func sharesOf(vector model.Vector, sample cluster.Sample) (shares map[string]cluster.Sample, err error) {
	shares = map[string]cluster.Sample{}
	seen := map[string]bool{}
	for _, series := range vector {
		if series == nil {
			continue
		}
		node := string(series.Metric[model.InstanceLabel])
		// No node's name has a colon, and an exporter's address is often its name and a port.
		if host, _, err := net.SplitHostPort(node); err == nil {
			node = host
		}
		switch sample.Share = float64(series.Value); {
		case node == "":
			err = errors.New("the query gives a series with no instance label")
		case seen[node]:
			delete(shares, node)
			err = fmt.Errorf("the query gives several series for %q: aggregate them by instance", node)
		case sample.Share >= 0 && sample.Share <= 1 && series.Histogram == nil:
			shares[node] = sample
		default:
			err = fmt.Errorf("the query gives a figure for %q that is not from 0 to 1", node)
		}
		seen[node] = true
	}
	return shares, err
}

var rangeSelector = regexp.MustCompile(`\[\s*(\d\w*)\s*[\]:]`)

// longestRange returns how far back a query looks.
func longestRange(query string) (longest time.Duration) {
	for _, match := range rangeSelector.FindAllStringSubmatch(query, -1) {
		if length, err := model.ParseDuration(match[1]); err == nil {
			longest = max(longest, time.Duration(length))
		}
	}
	if longest == 0 {
		return hiddenRange
	}
	return longest
}
