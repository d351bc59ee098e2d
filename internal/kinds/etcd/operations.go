package etcd

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

// readBody takes an empty body for one with no fields.
func readBody(body []byte, into any) error {
	if len(body) == 0 {
		return nil
	}
	if err := resource.DecodeStrictly(body, "", into); err != nil {
		return admission.Refuse(admission.Invalid, "%s", err)
	}
	return nil
}

func bootstrappedRecord(tx *store.Tx, r *resource.Resource) (record, error) {
	var rec record
	if err := tx.LoadRecord(r.Key(), &rec); err != nil {
		return rec, err
	}
	if rec.Phase != plan.Bootstrapped {
		return rec, admission.Refuse(admission.InUse, "%s has not been bootstrapped yet", r)
	}
	return rec, nil
}

// Snapshot reads the operation that saves a snapshot, which gets the request's id.
func (c *Controller) Snapshot([]byte) (admission.Operation, error) {
	return admission.Operation{Arguments: struct{}{}, Begin: func(tx *store.Tx, r *resource.Resource) error {
		_, err := bootstrappedRecord(tx, r)
		return err
	}}, nil
}

// RotateCA reads the operation that begins or finishes a change of the CA.
func (c *Controller) RotateCA(body []byte) (admission.Operation, error) {
	var asked RotateCARequest
	err := readBody(body, &asked)
	return admission.Operation{Arguments: asked, Begin: func(tx *store.Tx, r *resource.Resource) error {
		rec, err := bootstrappedRecord(tx, r)
		switch {
		case err != nil:
			return err
		case asked.Finish && rec.Authority.Former == "":
			return admission.Refuse(admission.InUse, "%s has only one CA, so there is no rotation to finish", r)
		case !asked.Finish && rec.Authority.Former != "":
			return admission.Refuse(admission.InUse, "%s still trusts its former CA; finish that rotation first", r)
		}
		return nil
	}}, err
}

// Rebuild reads the operation that removes a member and lets it join again on the same host.
func (c *Controller) Rebuild(body []byte) (admission.Operation, error) {
	var asked RebuildRequest
	err := readBody(body, &asked)
	asked.Instance = resource.Key(asked.Instance)
	begin := func(tx *store.Tx, r *resource.Resource) error {
		if _, err := findInstance(r, asked.Instance); err != nil {
			return err
		}
		if len(r.Spec.(*Spec).Instances) == 1 {
			const refusal = "%s has no other member to copy the data from; use `airlift etcd restore`"
			return admission.Refuse(admission.Invalid, refusal, r)
		}
		_, err := bootstrappedRecord(tx, r)
		return err
	}
	urgent := func(tx *store.Tx, r *resource.Resource) (bool, error) { return isDown(tx, r, asked.Instance) }
	return admission.Operation{Arguments: asked, Begin: begin, Urgent: urgent}, err
}

// Restart reads the operation that restarts members, or reboots their hosts.
func (c *Controller) Restart(body []byte) (admission.Operation, error) {
	var asked RestartRequest
	err := readBody(body, &asked)
	asked.Instance = resource.Key(asked.Instance)
	return admission.Operation{Arguments: asked, Begin: func(tx *store.Tx, r *resource.Resource) error {
		if _, err := findInstance(r, asked.Instance); err != nil && asked.Instance != "" {
			return err
		}
		_, err := bootstrappedRecord(tx, r)
		return err
	}}, err
}

// Restore reads the operation that rebuilds a cluster from a snapshot or from a survivor.
func (c *Controller) Restore(body []byte) (admission.Operation, error) {
	var asked RestoreRequest
	err := readBody(body, &asked)
	asked.Snapshot = resource.Key(asked.Snapshot)
	asked.FromMember = resource.Key(asked.FromMember)
	switch {
	case err != nil:
	case (asked.Snapshot == "") == (asked.FromMember == ""):
		err = admission.Refuse(admission.Invalid, "give either snapshot or fromMember")
	case !asked.Confirm:
		err = admission.Refuse(admission.Invalid, "confirm: must be true, since a restore replaces all of the cluster's data")
	}
	return admission.Operation{
		Arguments: asked, Overtakes: true,
		Authorize: func(tx *store.Tx, rights access.Rights) error {
			if asked.Snapshot == "" {
				return nil
			}
			_, err := authorizeSnapshot(tx, rights, access.ReadSecrets, c.Snapshots, asked.Snapshot)
			return err
		},
		Begin: func(tx *store.Tx, r *resource.Resource) error { return c.checkRestore(tx, r, asked) },
	}, err
}

func (c *Controller) checkRestore(tx *store.Tx, r *resource.Resource, asked RestoreRequest) error {
	spec := r.Spec.(*Spec)
	var rec record
	if err := tx.LoadRecord(r.Key(), &rec); err != nil {
		return err
	}
	release, err := rec.releaseFor(spec.EtcdVersion, c.Bundle.Versions(component))
	if err != nil || !slices.Contains(c.Bundle.Versions(toolsComponent), release) {
		return admission.Refuse(
			admission.InUse,
			"the bundle lacks etcd or %s %s, which a restore or a drill needs",
			toolsComponent,
			cmp.Or(release, spec.EtcdVersion),
		)
	}
	if asked.FromMember != "" {
		if !hasInstance(spec, asked.FromMember) {
			return admission.Refuse(admission.Invalid, "%s has no instance %q", r, asked.FromMember)
		}
		return nil
	}
	about, err := c.Snapshots.Get(asked.Snapshot)
	switch {
	case errors.Is(err, snapshot.ErrNotFound):
		return admission.Refuse(admission.Invalid, "%s", err)
	case minorOf(about.Version) > minorOf(release):
		return admission.Refuse(admission.Invalid,
			"the snapshot is of etcd %s, and %s runs %s; upgrade it first", about.Version, r, release)
	case about.Size > int64(spec.QuotaGiB)<<30:
		return admission.Refuse(admission.Invalid,
			"the snapshot is larger than the quota of %d GiB; raise quotaGiB first", spec.QuotaGiB)
	}
	return err
}

// ClientCert issues a certificate, and returns a ClientCert.
func (c *Controller) ClientCert(ctx context.Context, r *resource.Resource, body []byte) (any, error) {
	asked := ClientCertRequest{Name: rootUser}
	if err := readBody(body, &asked); err != nil {
		return nil, err
	}
	switch {
	case r.Spec.(*Spec).ClientAuth != AuthCertificate:
		return nil, admission.Refuse(admission.Invalid,
			"%s takes a password and no client certificate; create a cluster with clientAuth: certificate", r)
	case !plainWord.MatchString(asked.Name) || len(asked.Name) > 64 || asked.Name == peerName:
		return nil, admission.Refuse(admission.Invalid,
			"name: %q must be up to 64 letters, digits and - _ . and cannot be a peer's", asked.Name)
	}
	rec, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (record, error) { return bootstrappedRecord(tx, r) })
	if err != nil {
		return nil, err
	}
	pair, err := rec.Authority.Issue(asked.Name)
	return ClientCert{CACert: rec.clientsTrust(), Certificate: pair.Certificate, Key: pair.Key}, err
}
