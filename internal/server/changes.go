package server

import (
	"net/http"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func (s *Server) put(c call) (any, error) {
	text, err := c.body()
	if err != nil {
		return nil, err
	}
	r, err := resource.Decode(text, c.kind)
	switch {
	case err != nil:
		return nil, badData("%s", err)
	case r.Metadata.ID == "":
		return nil, fail(http.StatusBadRequest, api.CodeMissingID, "metadata.id: is required; make a ULID, or use POST %s/apply", api.Prefix)
	case r.Metadata.Name == "":
		return nil, fail(http.StatusBadRequest, api.CodeMissingName, "metadata.name: is required")
	}
	generation, err := c.ifMatch()
	if err != nil {
		return nil, err
	}
	_, err = s.Admission.Submit(c.Context(), admission.Submission{Resources: []*resource.Resource{r}, User: c.user, IfMatch: generation})
	return accepted(r), err
}

func (s *Server) apply(c call) (any, error) {
	submission, err := c.submission()
	if err != nil {
		return nil, err
	}
	outcomes, err := s.Admission.Submit(c.Context(), submission)
	if err != nil {
		return nil, err
	}
	reply := api.Applied{Results: []api.Result{}}
	for i, r := range submission.Resources {
		reply.Results = append(reply.Results, api.Result{
			Kind: r.Kind, Name: r.Metadata.Name, Action: string(outcomes[i].Action), Paused: r.Status.Paused, Accepted: accepted(r),
		})
	}
	return reply, nil
}

func (s *Server) plan(c call) (any, error) {
	submission, err := c.submission()
	if err != nil {
		return nil, err
	}
	plans, err := s.Preview.Plan(c.Context(), submission)
	return api.Plans{Plans: plans}, err
}

// submission reads an api.Apply.
func (c call) submission() (admission.Submission, error) {
	submission := admission.Submission{User: c.user, Whole: true}
	text, err := c.body()
	if err != nil {
		return submission, err
	}
	var body api.Apply
	if err := resource.DecodeStrictly(text, "", &body); err != nil {
		return submission, badData("%s", err)
	}
	for i, text := range body.Resources {
		r, err := resource.Decode(text, "")
		if err != nil {
			return submission, badData("resources[%d]: %s", i, err)
		}
		submission.Resources = append(submission.Resources, r)
	}
	return submission, nil
}

func (s *Server) order(verb string) route {
	return func(c call) (any, error) {
		text, err := c.body()
		if err != nil {
			return nil, err
		}
		r, requestID, err := s.Admission.Order(c.Context(), admission.Order{Kind: c.kind, ID: c.PathValue("id"), Verb: verb, Body: text, User: c.user})
		if err != nil {
			return nil, err
		}
		return api.Accepted{RequestID: requestID, ResourceID: r.Metadata.ID}, nil
	}
}

func (s *Server) act(action Action) route {
	return func(c call) (any, error) {
		text, err := c.body()
		if err != nil {
			return nil, err
		}
		r, err := store.Fetch(c.Context(), s.Store, c.load)
		if err != nil {
			return nil, err
		}
		return action(c.Context(), r, text)
	}
}

func (s *Server) delete(c call) (any, error) {
	generation, err := c.ifMatch()
	if err != nil {
		return nil, err
	}
	r, err := s.Admission.Delete(c.Context(), admission.Deletion{
		Kind: c.kind, ID: c.PathValue("id"), User: c.user, IfMatch: generation, Abandon: c.URL.Query().Get("abandon") == "true",
	})
	if err != nil {
		return nil, err
	}
	return accepted(r), nil
}

func (s *Server) issueToken(c call) (any, error) {
	var reply api.One
	err := s.Store.Write(c.Context(), func(tx *store.Tx) (err error) {
		if reply.Resource, err = c.load(tx); err != nil {
			return err
		}
		token, err := tx.IssueToken(reply.Resource.Key())
		reply.Resource.Status.TokenStatus = &resource.TokenStatus{Token: token}
		return err
	})
	return reply, err
}

func accepted(r *resource.Resource) api.Accepted {
	return api.Accepted{RequestID: r.Status.LastChangeRequest.ID, ResourceID: r.Metadata.ID}
}

// ifMatch returns the generation in If-Match, or 0 without that header.
func (c call) ifMatch() (int64, error) {
	header := c.Header.Get("If-Match")
	if header == "" {
		return 0, nil
	}
	generation, err := strconv.ParseInt(strings.Trim(header, `"`), 10, 64)
	if err != nil || generation < 1 {
		return 0, badData("If-Match: %q is not a generation, as the ETag of a GET gives it", header)
	}
	return generation, nil
}
