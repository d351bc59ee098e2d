package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

const (
	pollInterval = 4 * time.Second
	// awaitTimeout counts from the last fault.
	awaitTimeout = 15 * time.Minute
	// mostSubmissions is how often Operate asks again for what has failed, as an operator would.
	mostSubmissions = 30
)

// Object is a resource as a client sees it.
type Object struct {
	Metadata resource.Metadata `json:"metadata"`
	// Status holds the fields that every kind has, and Raw all of them.
	Status struct {
		State              resource.State        `json:"state"`
		Message            string                `json:"message"`
		ObservedGeneration int64                 `json:"observedGeneration"`
		PendingSteps       []string              `json:"pendingSteps"`
		Conditions         []condition.Condition `json:"conditions"`
		Drained            bool                  `json:"drained"`
		LastChangeRequest  resource.Request      `json:"lastChangeRequest"`
	} `json:"-"`
	Raw json.RawMessage `json:"status"`
}

// Reconciled says that the current spec is.
func (o Object) Reconciled() bool {
	return o.Status.State == resource.Reconciled && o.Status.ObservedGeneration == o.Metadata.Generation
}

// Condition returns the first with the reason.
func (o Object) Condition(reason condition.Reason) (condition.Condition, bool) {
	at := slices.IndexFunc(o.Status.Conditions, func(c condition.Condition) bool { return c.Reason == reason })
	if at < 0 {
		return condition.Condition{}, false
	}
	return o.Status.Conditions[at], true
}

// Ref names a resource. Segment is its kind's part of a route.
type Ref struct{ Segment, Name string }

// Request sends one request to the daemon's socket, and returns the status and the body. No fault strikes meanwhile.
// A path that does not begin with /metrics gets the API's prefix.
func (s *Site) Request(method, path string, body any) (int, []byte) {
	text, isRaw := body.([]byte)
	if !isRaw && body != nil {
		var err error
		text, err = json.Marshal(body)
		require.NoError(s, err)
	}
	if !strings.HasPrefix(path, "/metrics") {
		path = api.Prefix + path
	}
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, httptest.NewRequestWithContext(s.Context(), method, path, bytes.NewReader(text)))
	return recorder.Code, recorder.Body.Bytes()
}

// ServeHTTP is the socket of whichever daemon runs.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d, done := s.borrowDaemon()
	defer done()
	d.Handler().ServeHTTP(w, r)
}

// ServeTCP is the TCP listener of whichever daemon runs.
func (s *Site) ServeTCP(w http.ResponseWriter, r *http.Request) {
	d, done := s.borrowDaemon()
	defer done()
	d.RemoteHandler().ServeHTTP(w, r)
}

// Call is Request for one that must succeed. It decodes the reply, unless that is nil.
func (s *Site) Call(method, path string, body, reply any) {
	s.Helper()
	status, text := s.Request(method, path, body)
	require.Equal(s, http.StatusOK, status, "%s %s: %s", method, path, text)
	if reply != nil {
		require.NoError(s, json.Unmarshal(text, reply))
	}
}

// Manifest is the body of apply or plan for a YAML list of resources.
func (s *Site) Manifest(text string) any {
	var resources []map[string]any
	require.NoError(s, yaml.Unmarshal([]byte(text), &resources))
	for _, r := range resources {
		r["apiVersion"] = resource.APIVersion
	}
	return map[string]any{"resources": resources}
}

// Apply submits a YAML list of resources, and does not wait.
func (s *Site) Apply(format string, args ...any) {
	s.Helper()
	s.Call(http.MethodPost, "/apply", s.Manifest(fmt.Sprintf(format, args...)), nil)
}

// Plan returns what applying the first of the resources would do.
func (s *Site) Plan(format string, args ...any) api.Plan {
	s.Helper()
	var reply api.Plans
	s.Call(http.MethodPost, "/plan", s.Manifest(fmt.Sprintf(format, args...)), &reply)
	return reply.Plans[0]
}

// Find returns the resource with its secrets, if it exists.
func (s *Site) Find(ref Ref) (Object, bool) {
	s.Helper()
	var page struct{ Resources []Object }
	s.Call(http.MethodGet, "/"+ref.Segment+"/get-by-labels?secrets=true&name="+url.QueryEscape(ref.Name), nil, &page)
	if len(page.Resources) == 0 {
		return Object{}, false
	}
	found := page.Resources[0]
	require.NoError(s, json.Unmarshal(found.Raw, &found.Status))
	return found, true
}

// Get is Find for one that must exist.
func (s *Site) Get(ref Ref) Object {
	s.Helper()
	found, exists := s.Find(ref)
	require.True(s, exists, "there is no %v", ref)
	return found
}

// Status decodes the resource's status.
func (s *Site) Status(ref Ref, into any) {
	s.Helper()
	require.NoError(s, json.Unmarshal(s.Get(ref).Raw, into))
}

// Path is the resource's route.
func (s *Site) Path(ref Ref) string { return "/" + ref.Segment + "/" + s.Get(ref).Metadata.ID }

// Events returns the resource's history.
func (s *Site) Events(ref Ref) []resource.Event {
	var reply api.Events
	s.Call(http.MethodGet, "/events?resourceId="+s.Get(ref).Metadata.ID, nil, &reply)
	return reply.Events
}

// Await polls on the fake clock. It ends the history as soon as a promise is broken.
func (s *Site) Await(what string, done func() bool) {
	s.Helper()
	began := time.Now()
	for !done() {
		s.requirePromises()
		var undisturbed time.Duration
		s.Do(func() { undisturbed = min(time.Since(began), time.Since(s.injector.lastStrike)) })
		require.Less(s, undisturbed, awaitTimeout, "waited in vain for %s", what)
		time.Sleep(pollInterval)
	}
	s.requirePromises()
}

// AwaitReconciled waits until all of the resources are at once.
func (s *Site) AwaitReconciled(refs ...Ref) {
	s.Helper()
	s.Await(fmt.Sprint(refs, " to be Reconciled"), func() bool {
		return !slices.ContainsFunc(refs, func(ref Ref) bool { return !s.Get(ref).Reconciled() })
	})
}

// AwaitCondition waits for a condition with the reason, and returns it.
func (s *Site) AwaitCondition(ref Ref, reason condition.Reason) (found condition.Condition) {
	s.Helper()
	s.Await(fmt.Sprint(ref, " to have the condition ", reason), func() (has bool) {
		found, has = s.Get(ref).Condition(reason)
		return has
	})
	return found
}

// Delete deletes the resource, and waits until it is gone.
func (s *Site) Delete(ref Ref) {
	s.Helper()
	s.Call(http.MethodDelete, s.Path(ref), nil, nil)
	s.Await(fmt.Sprint(ref, " to be gone"), func() bool {
		_, exists := s.Find(ref)
		return !exists
	})
}

// TryOperation submits an operation and waits for its outcome. It returns the request's id, and the failure if any.
func (s *Site) TryOperation(ref Ref, verb string, body any) (requestID, failure string) {
	s.Helper()
	var accepted api.Accepted
	s.Call(http.MethodPost, s.Path(ref)+"/"+verb, body, &accepted)
	var outcome api.Outcome
	s.Await("the outcome of "+verb, func() bool {
		_, text := s.Request(http.MethodGet, "/"+ref.Segment+"/request/"+accepted.RequestID, nil)
		require.NoError(s, json.Unmarshal(text, &outcome))
		return outcome.Succeeded || outcome.Code != ""
	})
	return accepted.RequestID, outcome.Message
}

// Operate is TryOperation for one that must succeed. Where faults have made it fail, it submits it again.
func (s *Site) Operate(ref Ref, verb string, body any) (requestID string) {
	s.Helper()
	for submissions := 1; ; submissions++ {
		requestID, failure := s.TryOperation(ref, verb, body)
		if failure == "" {
			return requestID
		}
		require.True(s, s.Fault != NoFault && submissions < mostSubmissions, "%s has failed: %s", verb, failure)
	}
}
