package backuptarget

import (
	"io"
	"net/http"
	"strconv"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/backup"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/schema"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/store"
)

// StatePath is the route that gives a backup of the daemon's state.
const StatePath = "/backup"

const auditedBackup = "backup"

func stateRoute(runtime *registry.Runtime) server.Route {
	serve := func(c server.Call) (any, error) {
		if err := c.Write(func(tx *store.Tx, rights access.Rights) error { return admitBackup(tx, rights, c) }); err != nil {
			return nil, err
		}
		file, size, err := backup.SaveState(c.Context(), runtime.Store, runtime.Snapshots)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		c.Writer.Header().Set("Content-Type", "application/octet-stream")
		c.Writer.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		_, _ = io.Copy(c.Writer, file) // a body that falls short of its length tells the client
		return server.Streamed{}, nil
	}
	return server.Route{Serve: serve, Audit: auditedBackup, Route: schema.Route{
		Method: http.MethodGet, Path: StatePath, Summary: "Back up the daemon's state, encrypted", Reply: schema.Bytes{},
	}}
}

func admitBackup(tx *store.Tx, rights access.Rights, c server.Call) error {
	if !rights.AllowEverywhere(access.ReadSecrets) {
		return admission.Refuse(admission.Forbidden,
			"the daemon's state is that of all users, so its backup needs the action %s on all resources", access.ReadSecrets)
	}
	return tx.AuditRead(c.User, auditedBackup, &resource.Resource{}, "")
}
