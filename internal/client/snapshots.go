package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/snapshot"
)

// Snapshots lists a cluster's snapshots, or with an empty id all, oldest first.
func (c *Client) Snapshots(ctx context.Context, clusterID string) ([]snapshot.Info, error) {
	var reply etcd.SnapshotList
	err := c.call(ctx, http.MethodGet, "/snapshots?clusterId="+url.QueryEscape(clusterID), nil, &reply)
	return reply.Snapshots, err
}

// ExportSnapshot writes a snapshot as etcdutl reads it.
func (c *Client) ExportSnapshot(ctx context.Context, id string, to io.Writer) error {
	body, err := c.open(ctx, http.MethodGet, "/snapshots/"+url.PathEscape(id), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(to, body); err != nil {
		return fmt.Errorf("%w; if the snapshot is damaged, the daemon's log says so", err)
	}
	return nil
}

// ImportSnapshot stores a snapshot of that time among a cluster's.
func (c *Client) ImportSnapshot(ctx context.Context, clusterID string, taken time.Time, from io.Reader) (about snapshot.Info, err error) {
	body, err := c.open(ctx, http.MethodPost, "/etcd/"+url.PathEscape(clusterID)+"/import?time="+taken.UTC().Format(time.RFC3339), from)
	if err != nil {
		return about, err
	}
	defer body.Close()
	return about, json.NewDecoder(body).Decode(&about)
}

// DeleteSnapshot deletes one for good.
func (c *Client) DeleteSnapshot(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, "/snapshots/"+url.PathEscape(id), nil, &struct{}{})
}

// ClientCert issues a certificate with that common name.
func (c *Client) ClientCert(ctx context.Context, clusterID, name string) (reply etcd.ClientCert, err error) {
	err = c.call(ctx, http.MethodPost, "/etcd/"+url.PathEscape(clusterID)+"/client-cert", etcd.ClientCertRequest{Name: name}, &reply)
	return reply, err
}
