package backup

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"airlift.example/airlift/internal/pki"
)

// S3Config is a bucket, or the part of one below a prefix.
type S3Config struct {
	// Endpoint is a URL with no path.
	Endpoint, Region, Bucket, Prefix string
	AccessKeyID, SecretAccessKey     string
	// CACert, if set, is trusted in place of the machine's CAs.
	CACert string
}

type bucket struct {
	client       *minio.Client
	transport    *http.Transport
	name, prefix string
}

// OpenS3 addresses the bucket by path, which needs no wildcard in the site's DNS. It does not connect yet.
func OpenS3(config S3Config) (Location, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	if config.CACert != "" {
		transport.TLSClientConfig = pki.Trust(config.CACert)
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(config.AccessKeyID, config.SecretAccessKey, ""),
		Region: cmp.Or(config.Region, "us-east-1"), BucketLookup: minio.BucketLookupPath,
		Secure: secure, Transport: transport, MaxRetries: 2,
	})
	if err != nil {
		return nil, err
	}
	return bucket{client: client, transport: transport, name: config.Bucket, prefix: strings.Trim(config.Prefix, "/")}, nil
}

func (b bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b bucket) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	// Every server knows MD5 and plain bodies, while many lack signed chunks and the newer checksums.
	options := minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true}
	_, err := b.client.PutObject(ctx, b.name, b.key(name), content, size, options)
	return err
}

func (b bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	return body, err
}

func (b bucket) List(ctx context.Context, dir string) ([]Entry, error) {
	prefix := b.key(dir) + "/"
	var entries []Entry
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		name := strings.TrimSuffix(strings.TrimPrefix(object.Key, prefix), "/")
		entries = append(entries, Entry{Name: name, Size: object.Size})
	}
	// The listing also ends without an error when ctx does.
	return entries, ctx.Err()
}

func (b bucket) Remove(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{})
}

func (b bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}
