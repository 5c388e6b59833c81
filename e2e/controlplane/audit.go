package controlplane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"time"
)

const (
	auditFile   = "audit.log"
	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: [admin, "system:apiserver"]}
- {level: Metadata}
`
)

// A Request is one call to the API server, as its audit log has it.
type Request struct {
	At   time.Time
	User string
	Verb string
	// Resource includes the subresource, as in "pods/eviction". It is empty for paths such as /version.
	Resource        string
	Namespace, Name string
	URI             string
	Code            int
}

// Writes reports whether the request asked for a change to be stored.
func (r Request) Writes() bool {
	switch r.Verb {
	case "create":
		return r.Resource != "selfsubjectaccessreviews" && r.Resource != "selfsubjectrulesreviews"
	case "update", "patch", "delete", "deletecollection":
		return true
	}
	return false
}

// Requests returns the calls that anyone but the administrator has made since the given time.
func (p *Plane) Requests(since time.Time) ([]Request, error) {
	log, err := os.ReadFile(p.path(auditFile))
	if err != nil {
		return nil, err
	}
	var requests []Request
	log = log[:bytes.LastIndexByte(log, '\n')+1] // the last line may be half written
	for line := range bytes.Lines(log) {
		var event struct {
			Stage, Verb, RequestURI  string
			RequestReceivedTimestamp time.Time
			User                     struct{ Username string }
			ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
			ResponseStatus           struct{ Code int }
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		// A watch that is accepted is logged when it starts, and again when it ends.
		repeat := event.Verb == "watch" && event.Stage != "ResponseStarted"
		if repeat || event.RequestReceivedTimestamp.Before(since) {
			continue
		}
		requests = append(requests, Request{
			At:        event.RequestReceivedTimestamp,
			User:      event.User.Username,
			Verb:      event.Verb,
			Resource:  path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource),
			Namespace: event.ObjectRef.Namespace,
			Name:      event.ObjectRef.Name,
			URI:       event.RequestURI,
			Code:      event.ResponseStatus.Code,
		})
	}
	return requests, nil
}
