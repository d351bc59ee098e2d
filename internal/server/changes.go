package server

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func (s *Server) put(c Call) (any, error) {
	var r *resource.Resource
	err := c.decodeResources(func(text []byte) (err error) {
		r, err = s.Store.Kinds().Decode(text, c.kind)
		if err != nil {
			return BadData("%s", err)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case r.Metadata.ID == "":
		return nil, fail(http.StatusBadRequest, api.CodeMissingID,
			"metadata.id: is required; make a ULID, or use POST %s/apply", api.Prefix)
	case r.Metadata.Name == "":
		return nil, fail(http.StatusBadRequest, api.CodeMissingName, "metadata.name: is required")
	}
	generation, err := c.ifMatch()
	if err != nil {
		return nil, err
	}
	_, err = s.Admission.Submit(c.Context(), admission.Submission{
		Resources: []*resource.Resource{r}, User: c.User, IfMatch: generation,
	})
	return accepted(r), err
}

func (s *Server) apply(c Call) (any, error) {
	submission, err := c.submission()
	if err != nil {
		return nil, err
	}
	outcomes, err := s.Admission.Submit(c.Context(), submission)
	if err != nil {
		return nil, err
	}
	reply := api.Applied{Results: []api.Result{}}
	for _, outcome := range outcomes {
		r := outcome.New
		reply.Results = append(reply.Results, api.Result{
			Kind: r.Kind, Name: r.Metadata.Name, Action: string(outcome.Action), Paused: r.Status.Paused, Accepted: accepted(r),
		})
	}
	return reply, nil
}

func (s *Server) plan(c Call) (any, error) {
	submission, err := c.submission()
	if err != nil {
		return nil, err
	}
	plans, err := s.Preview.Plan(c.Context(), submission)
	return api.Plans{Plans: plans}, err
}

// submission reads an api.Apply.
func (c Call) submission() (admission.Submission, error) {
	generation, err := c.ifMatch()
	if err != nil {
		return admission.Submission{}, err
	}
	submission := admission.Submission{
		User: c.User, Whole: true, IfMatch: generation, OnlyNew: c.Header.Get("If-None-Match") == "*",
	}
	err = c.decodeResources(func(text []byte) (err error) {
		var body api.Apply
		if err := resource.DecodeStrictly(text, "", &body); err != nil {
			return BadData("%s", err)
		}
		submission.Prune = body.Prune
		submission.Resources, err = decodeApply(c.server.Store.Kinds(), body)
		if err != nil {
			return BadData("%s", err)
		}
		return nil
	})
	return submission, err
}

func decodeApply(kinds resource.Kinds, body api.Apply) ([]*resource.Resource, error) {
	var resources []*resource.Resource
	var faults resource.Errors
	count := len(body.Resources)
	for i := 0; i < len(body.Resources) && !faults.Full(); i++ {
		item := body.Resources[i]
		body.Resources[i] = nil // so that the text can be freed once it is decoded
		r, err := kinds.Decode(item, "")
		if err != nil {
			faults.Add(fmt.Errorf("resources[%d]: %w", i, err))
			continue
		}
		count += len(resource.ChildrenOf(r))
		if count > resource.MaxSubmission {
			return nil, fmt.Errorf("the request has at least %d resources; %d is the most", count, resource.MaxSubmission)
		}
		resources = append(resources, r)
	}
	return resources, faults.Err()
}

func (s *Server) order(verb string) Handler {
	return func(c Call) (any, error) {
		text, err := c.body()
		if err != nil {
			return nil, err
		}
		r, requestID, err := s.Admission.Order(c.Context(), admission.Order{
			Kind: c.kind, ID: c.PathValue("id"), Verb: verb, Body: text, User: c.User,
		})
		if err != nil {
			return nil, err
		}
		return api.Accepted{RequestID: requestID, ResourceID: r.Metadata.ID}, nil
	}
}

func (s *Server) act(name string, action Action) Handler {
	return func(c Call) (any, error) {
		text, err := c.body()
		if err != nil {
			return nil, err
		}
		r, err := c.FetchTarget(action.Needs)
		if err != nil {
			return nil, err
		}
		reply, err := action.Run(c.Context(), r, text)
		if err != nil || action.Needs == access.Read {
			return reply, err
		}
		// No secret leaves without its entry. Following a log is a row of like requests, which share their entries.
		if action.Needs == access.ReadLogs {
			err = c.Write(func(tx *store.Tx, _ access.Rights) error { return tx.AuditRead(c.User, name, r, "") })
		} else {
			err = c.AuditResult(name, r, "")
		}
		if err != nil {
			return nil, err
		}
		return reply, nil
	}
}

func (s *Server) delete(c Call) (any, error) {
	generation, err := c.ifMatch()
	if err != nil {
		return nil, err
	}
	r, err := s.Admission.Delete(c.Context(), admission.Deletion{
		Kind:    c.kind,
		ID:      c.PathValue("id"),
		User:    c.User,
		IfMatch: generation,
		Abandon: c.URL.Query().Get("abandon") == "true",
	})
	if err != nil {
		return nil, err
	}
	return accepted(r), nil
}

func accepted(r *resource.Resource) api.Accepted {
	return api.Accepted{RequestID: r.Status.LastChangeRequest.ID, ResourceID: r.Metadata.ID}
}

// ifMatch returns the generation in If-Match, or 0 without that header.
func (c Call) ifMatch() (int64, error) {
	header := c.Header.Get("If-Match")
	if header == "" {
		return 0, nil
	}
	generation, err := strconv.ParseInt(strings.Trim(header, `"`), 10, 64)
	if err != nil || generation < 1 {
		return 0, BadData("If-Match: %q is not a generation, as the ETag of a GET gives it", header)
	}
	return generation, nil
}
