package server

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// uploadTimeout replaces the usual limits on a body, since a snapshot has gigabytes.
const uploadTimeout = 2 * time.Hour

func (s *Server) listSnapshots(c call) (any, error) {
	all, err := s.Snapshots.List(c.URL.Query().Get("clusterId"))
	if err != nil {
		return nil, err
	}
	reply := api.Snapshots{Snapshots: []resource.Snapshot{}}
	err = s.Store.Read(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) error {
		for _, about := range all {
			owner, err := admission.Owner(tx, about)
			if err != nil {
				return err
			}
			if rights.AllowOwner(access.Read, owner) {
				reply.Snapshots = append(reply.Snapshots, about)
			}
		}
		return nil
	}))
	return reply, err
}

// admitSnapshot checks and audits an action on the route's snapshot.
func (s *Server) admitSnapshot(c call, action access.Action, audited string) (id string, err error) {
	id = c.PathValue("id")
	return id, s.Store.Write(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) error {
		owner, err := admission.Snapshot(tx, rights, action, s.Snapshots, id)
		if err != nil {
			return err
		}
		if action == access.ReadSecrets {
			return tx.AuditRead(c.user, audited, owner, id)
		}
		return tx.Audit(c.user, audited, owner, id)
	}))
}

func (s *Server) exportSnapshot(c call) (any, error) {
	id, err := s.admitSnapshot(c, access.ReadSecrets, "exportSnapshot")
	if err != nil {
		return nil, err
	}
	about, err := s.Snapshots.Get(id)
	if err != nil {
		return nil, err
	}
	c.writer.Header().Set("Content-Type", "application/octet-stream")
	c.writer.Header().Set("Content-Length", strconv.FormatInt(about.Size, 10))
	if err := s.Snapshots.Copy(c.writer, id); errors.Is(err, snapshot.ErrDamaged) {
		// The body then falls short of its length, which is all that a client can be told by now.
		s.Log.Warn("cannot export a snapshot", "id", id, "error", err)
		s.auditRefusal(c.Context(), c.user, resource.AuditEntry{Action: "exportSnapshot", ResourceID: id}, err)
	}
	return streamed{}, nil
}

func (s *Server) deleteSnapshot(c call) (any, error) {
	id, err := s.admitSnapshot(c, access.Delete, "deleteSnapshot")
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.Snapshots.Remove(id)
}

func (s *Server) importSnapshot(c call) (any, error) {
	about := resource.Snapshot{ID: resource.NewID(), Reason: resource.SnapshotImported, Time: store.Now()}
	if text := c.URL.Query().Get("time"); text != "" {
		if about.Time = resource.ParseTime(&text).UTC(); about.Time.IsZero() {
			return nil, badData("time: %q is not in the form of RFC 3339", text)
		}
	}
	var cluster *resource.Resource
	err := s.Store.Read(c.Context(), c.withRights(func(tx *store.Tx, rights access.Rights) (err error) {
		cluster, err = c.target(tx, rights, access.Update)
		return err
	}))
	if err != nil {
		return nil, err
	}
	about.ClusterID, about.ClusterName = cluster.Key(), cluster.Metadata.Name
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Now().Add(uploadTimeout)) // a test's recorder has none
	if about, err = s.Snapshots.Save(about, c.Body); errors.Is(err, snapshot.ErrDamaged) {
		return nil, badData("%s", err)
	} else if err != nil {
		return nil, err
	}
	if err := s.auditResult(c, "importSnapshot", cluster, about.ID); err != nil {
		return nil, errors.Join(err, s.Snapshots.Remove(about.ID))
	}
	return about, nil
}
