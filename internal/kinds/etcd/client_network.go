package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/hosts"
)

// NetworkDialer is the Dialer for real etcd.
type NetworkDialer struct{}

// Health implements Dialer.
func (NetworkDialer) Health(ctx context.Context, e Endpoint) error {
	return askHealth(ctx, hosts.HTTPClient(e.Via, e.TLS), e.Address)
}

// Examine implements Dialer.
func (NetworkDialer) Examine(ctx context.Context, e Endpoint) (Versions, error) {
	web, done := hosts.OneConnection(e.Via, e.TLS)
	defer done()
	if err := askHealth(ctx, web, e.Address); err != nil {
		return Versions{}, err
	}
	var versions Versions
	if getJSON(ctx, web, e.Address, "/version", &versions) != nil {
		versions = Versions{}
	}
	return versions, nil
}

// RequiresCertificate implements Dialer.
func (NetworkDialer) RequiresCertificate(ctx context.Context, e Endpoint) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+e.Address+"/version", nil)
	if err != nil {
		return false, err
	}
	asked := false
	config := e.TLS.Clone()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		return &tls.Certificate{}, nil
	}
	response, err := hosts.HTTPClient(e.Via, config).Do(request)
	switch {
	case err == nil:
		return false, response.Body.Close()
	case asked:
		return true, nil
	}
	return false, err
}

const healthPath = "/health?exclude=NOSPACE&exclude=CORRUPT"

type health struct{ Health, Reason string }

func (h health) fault() error {
	if h.Health != "true" {
		return fmt.Errorf("etcd is not healthy: %s", h.Reason)
	}
	return nil
}

func askHealth(ctx context.Context, web *http.Client, address string) error {
	var answer health
	if err := getJSON(ctx, web, address, healthPath, &answer); err != nil {
		return fmt.Errorf("etcd is not healthy: %w", err)
	}
	return answer.fault()
}

func getJSON(ctx context.Context, web *http.Client, address, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+path, nil)
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if failure.Timeout() {
			return fmt.Errorf("no answer in %s; it may lack a quorum", hosts.ProbeTimeout)
		}
		return failure.Err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

type networkClient struct{ etcd *clientv3.Client }

// maintenance uses the client's own connection. The client's methods of the same names would dial another.
func (c networkClient) maintenance() etcdserverpb.MaintenanceClient {
	return etcdserverpb.NewMaintenanceClient(c.etcd.ActiveConnection())
}

func (c networkClient) Revision(ctx context.Context) (int64, error) {
	read, err := c.etcd.Get(ctx, "airlift", clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return read.Header.Revision, nil
}

func (c networkClient) Status(ctx context.Context) (MemberStatus, error) {
	status, err := c.maintenance().Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil {
		return MemberStatus{}, err
	}
	return MemberStatus{LeaderID: status.Leader, Revision: status.Header.Revision, Errors: status.Errors}, nil
}

func (c networkClient) Members(ctx context.Context) (MemberList, error) {
	reply, err := c.etcd.MemberList(ctx)
	if err != nil {
		return MemberList{}, err
	}
	list := MemberList{ClusterID: reply.Header.ClusterId}
	for _, m := range reply.Members {
		list.Members = append(
			list.Members,
			ListedMember{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, IsLearner: m.IsLearner},
		)
	}
	return list, nil
}

func (c networkClient) AddLearner(ctx context.Context, peerURL string) error {
	_, err := c.etcd.MemberAddAsLearner(ctx, []string{peerURL})
	return err
}

func (c networkClient) Promote(ctx context.Context, memberID uint64) error {
	_, err := c.etcd.MemberPromote(ctx, memberID)
	return err
}

func (c networkClient) Remove(ctx context.Context, memberID uint64) error {
	_, err := c.etcd.MemberRemove(ctx, memberID)
	return err
}

func (c networkClient) UpdatePeerURL(ctx context.Context, memberID uint64, peerURL string) error {
	_, err := c.etcd.MemberUpdate(ctx, memberID, []string{peerURL})
	return err
}

func (c networkClient) MoveLeader(ctx context.Context, successorID uint64) error {
	_, err := c.etcd.MoveLeader(ctx, successorID)
	return err
}

func (c networkClient) AuthEnabled(ctx context.Context) (bool, error) {
	status, err := c.etcd.AuthStatus(ctx)
	if err != nil {
		return false, err
	}
	return status.Enabled, nil
}

func (c networkClient) EnableAuth(ctx context.Context, password string) error {
	_, err := c.etcd.UserAdd(ctx, rootUser, password)
	if errors.Is(err, rpctypes.ErrUserAlreadyExist) {
		err = c.remakeRoot(ctx, password)
	}
	if err != nil {
		return err
	}
	if _, err := c.etcd.RoleAdd(ctx, rootUser); err != nil && !errors.Is(err, rpctypes.ErrRoleAlreadyExist) {
		return err
	}
	if _, err := c.etcd.UserGrantRole(ctx, rootUser, rootUser); err != nil {
		return err
	}
	_, err = c.etcd.AuthEnable(ctx)
	return err
}

// remakeRoot also serves for a root that was made without a password, which etcd would never let have one.
func (c networkClient) remakeRoot(ctx context.Context, password string) error {
	if _, err := c.etcd.AuthDisable(ctx); err != nil {
		return err
	}
	if _, err := c.etcd.UserDelete(ctx, rootUser); err != nil {
		return err
	}
	_, err := c.etcd.UserAdd(ctx, rootUser, password)
	return err
}

func (c networkClient) SetRootPassword(ctx context.Context, password string) error {
	_, err := c.etcd.UserChangePassword(ctx, rootUser, password)
	return err
}

func (c networkClient) Compact(ctx context.Context, revision int64) error {
	_, err := c.etcd.Compact(ctx, revision, clientv3.WithCompactPhysical())
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

func (c networkClient) Defragment(ctx context.Context) error {
	_, err := c.maintenance().Defragment(ctx, &etcdserverpb.DefragmentRequest{})
	return err
}

func (c networkClient) ClearAlarm(ctx context.Context, name string) error {
	list, err := c.etcd.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range list.Alarms {
		if alarm.Alarm.String() != name {
			continue
		}
		if _, err := c.etcd.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
			return err
		}
	}
	return nil
}

func (c networkClient) Hash(ctx context.Context, revision int64) (Hash, error) {
	reply, err := c.maintenance().HashKV(ctx, &etcdserverpb.HashKVRequest{Revision: revision})
	if err != nil {
		return Hash{}, rpctypes.Error(err)
	}
	revision = cmp.Or(revision, reply.Header.Revision)
	return Hash{Revision: revision, CompactRevision: reply.CompactRevision, Sum: reply.Hash}, nil
}

func (c networkClient) Snapshot(ctx context.Context) (io.ReadCloser, error) {
	stream, err := c.etcd.SnapshotWithVersion(ctx)
	if err != nil {
		return nil, err
	}
	return stream.Snapshot, nil
}

func (c networkClient) Close() error { return c.etcd.Close() }
