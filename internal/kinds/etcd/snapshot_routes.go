package etcd

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// uploadSilence replaces the usual limits on a body, since a snapshot has gigabytes.
const uploadSilence = 2 * time.Minute

// snapshotAPI serves the snapshots, which outlive their clusters and so have routes of their own.
type snapshotAPI struct{ snapshots snapshot.Store }

func snapshotRoutes(snapshots snapshot.Store) []server.Route {
	s := snapshotAPI{snapshots}
	return []server.Route{
		{Serve: s.listSnapshots, Route: schema.Route{
			Method: http.MethodGet, Path: "/snapshots", Summary: "List snapshots",
			Reply: SnapshotList{}, Parameters: []string{"clusterId"},
		}},
		{Serve: s.exportSnapshot, Audit: "exportSnapshot", Route: schema.Route{
			Method: http.MethodGet, Path: "/snapshots/{id}", Summary: "Export a snapshot", Reply: schema.Bytes{},
		}},
		{Serve: s.deleteSnapshot, Audit: "deleteSnapshot", Route: schema.Route{
			Method: http.MethodDelete, Path: "/snapshots/{id}", Summary: "Delete a snapshot", Reply: struct{}{},
		}},
		{Serve: s.importSnapshot, Audit: "importSnapshot", Route: schema.Route{
			Method: http.MethodPost, Path: "/etcd/{id}/import", Kind: Kind, Summary: "Store a snapshot from elsewhere",
			Body: schema.Bytes{}, Reply: snapshot.Info{}, Parameters: []string{"time"},
		}},
	}
}

func (s snapshotAPI) listSnapshots(c server.Call) (any, error) {
	all, err := s.snapshots.List(c.URL.Query().Get("clusterId"))
	if err != nil {
		return nil, err
	}
	reply := SnapshotList{Snapshots: []snapshot.Info{}}
	err = c.Read(func(tx *store.Tx, rights access.Rights) error {
		for _, about := range all {
			owner, err := ownerOfSnapshot(tx, about)
			if err != nil {
				return err
			}
			if rights.AllowOwner(access.Read, owner) {
				reply.Snapshots = append(reply.Snapshots, about)
			}
		}
		return nil
	})
	return reply, err
}

// admitSnapshot checks and audits an action on the route's snapshot.
func (s snapshotAPI) admitSnapshot(c server.Call, action access.Action, audited string) (id string, err error) {
	id = c.PathValue("id")
	return id, c.Write(func(tx *store.Tx, rights access.Rights) error {
		owner, err := authorizeSnapshot(tx, rights, action, s.snapshots, id)
		if err != nil {
			return err
		}
		if action == access.ReadSecrets {
			return tx.AuditRead(c.User, audited, owner, id)
		}
		return tx.Audit(c.User, audited, owner, id)
	})
}

func (s snapshotAPI) exportSnapshot(c server.Call) (any, error) {
	id, err := s.admitSnapshot(c, access.ReadSecrets, "exportSnapshot")
	if err != nil {
		return nil, err
	}
	about, err := s.snapshots.Get(id)
	if err != nil {
		return nil, err
	}
	c.Writer.Header().Set("Content-Type", "application/octet-stream")
	c.Writer.Header().Set("Content-Length", strconv.FormatInt(about.Size, 10))
	if err := s.snapshots.Copy(c.Writer, id); errors.Is(err, snapshot.ErrDamaged) {
		// The body then falls short of its length, which is all that a client can be told by now.
		c.Log().Warn("cannot export a snapshot", "id", id, "error", err)
		c.AuditFailure("exportSnapshot", id, err)
	}
	return server.Streamed{}, nil
}

func (s snapshotAPI) deleteSnapshot(c server.Call) (any, error) {
	id, err := s.admitSnapshot(c, access.Delete, "deleteSnapshot")
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.snapshots.Delete(id)
}

func (s snapshotAPI) importSnapshot(c server.Call) (any, error) {
	about := snapshot.Info{ID: resource.NewID(), Reason: snapshot.Imported, Time: store.Now()}
	if text := c.URL.Query().Get("time"); text != "" {
		about.Time = resource.ParseTime(&text).UTC()
		if about.Time.IsZero() {
			return nil, server.BadData("time: %q is not in the form of RFC 3339", text)
		}
	}
	cluster, err := c.FetchTarget(access.Update)
	if err != nil {
		return nil, err
	}
	about.ClusterID = cluster.Key()
	about.ClusterName = cluster.Metadata.Name
	body := &snapshot.Upload{
		Body: c.Body, Silence: uploadSilence, SetDeadline: http.NewResponseController(c.Writer).SetReadDeadline,
	}
	about, err = s.saveUpload(c, about, body)
	switch {
	case err == nil:
	case body.Err() != nil:
		return nil, server.BadData("%s", body.Err())
	case errors.Is(err, snapshot.ErrOtherKey):
		return nil, server.BadData("%s; open it with `age --decrypt --output snapshot.db FILE`, and restore from that; "+
			"the passphrase of an ID.age is the line in the key file of the daemon that saved it", err)
	case errors.Is(err, snapshot.ErrDamaged):
		return nil, server.BadData("%s", err)
	default:
		return nil, err
	}
	if err := c.AuditResult("importSnapshot", cluster, about.ID); err != nil {
		return nil, errors.Join(err, s.snapshots.Remove(about.ID))
	}
	return about, nil
}

// saveUpload stores a snapshot, or the snapshot in a copy of one of the daemon's own encrypted files.
func (s snapshotAPI) saveUpload(c server.Call, about snapshot.Info, body io.Reader) (snapshot.Info, error) {
	buffered := bufio.NewReader(body)
	start, _ := buffered.Peek(len(snapshot.EncryptedPrefix)) // the next read fails in the same way
	if !snapshot.IsEncrypted(start) {
		return s.snapshots.Save(about, buffered)
	}
	// One key encrypts all tenants' snapshots, and whoever imports one can then export it.
	err := c.Read(func(_ *store.Tx, rights access.Rights) error {
		if rights.AllowEverywhere(access.ReadSecrets) {
			return nil
		}
		return admission.Refuse(admission.Forbidden,
			"an encrypted snapshot may be any cluster's, so its import needs the action %s on all resources; "+
				"restore from the snapshot's id instead, which `airlift etcd snapshots list` shows", access.ReadSecrets)
	})
	if err != nil {
		return about, err
	}
	plain, err := s.snapshots.Decrypt(buffered)
	if err != nil {
		return about, err
	}
	return s.snapshots.Save(about, plain)
}
