package backuptarget

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"airlift.example/airlift/internal/backup"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
)

const (
	maxLine = 1024
	// shortestInterval keeps backups of the state from following each other without a pause.
	shortestInterval = time.Minute
)

// Spec is a place for backups. It has one of S3, SFTP and Directory.
type Spec struct {
	S3        *S3        `json:"s3,omitempty"`
	SFTP      *SFTP      `json:"sftp,omitempty"`
	Directory *Directory `json:"directory,omitempty"`
	// State, if set, has the daemon's own state backed up here too. In a PUT it keeps its value if it is absent.
	State *Schedule `json:"state,omitempty"`
}

// S3 is a bucket on an S3-compatible server.
type S3 struct {
	Endpoint        string `json:"endpoint"`
	Bucket          string `json:"bucket"`
	Prefix          string `json:"prefix,omitempty"`
	Region          string `json:"region,omitempty"`
	AccessKeyID     string `json:"accessKeyId"`
	SecretAccessKey string `json:"secretAccessKey,omitempty"`
	// CACert, if set, is trusted in place of the machine's CAs.
	CACert string `json:"caCert,omitempty"`
}

// SFTP is a directory on an SFTP server.
type SFTP struct {
	Address      string `json:"address"`
	User         string `json:"user"`
	PrivateKeyID string `json:"privateKeyId"`
	// HostKey is required, since a recovery has no store in which one could have been pinned.
	HostKey string `json:"hostKey"`
	Path    string `json:"path"`
}

// Directory is on the daemon's machine, and is usually a mounted share.
type Directory struct {
	Path string `json:"path"`
}

// Schedule says how often the daemon's state is backed up, and how many backups are kept.
type Schedule struct {
	Interval string `json:"interval,omitempty"`
	Keep     int    `json:"keep,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
}

func (s *Schedule) isOn() bool { return s != nil && !s.Disabled }

// every is zero for an interval that is not valid.
func (s *Schedule) every() time.Duration {
	every, _ := time.ParseDuration(s.Interval)
	return every
}

// References implements resource.Spec.
func (s *Spec) References() []resource.Reference {
	if s.SFTP == nil {
		return nil
	}
	return []resource.Reference{resource.Ref("spec.sftp.privateKeyId", machine.KeyKind, &s.SFTP.PrivateKeyID)}
}

// Secrets implements resource.Spec.
func (s *Spec) Secrets() map[string]*string {
	if s.S3 == nil {
		return nil
	}
	return map[string]*string{"spec.s3.secretAccessKey": &s.S3.SecretAccessKey}
}

// Validate implements resource.Spec.
func (s *Spec) Validate(p *resource.Problems) {
	s.dropEmpty()
	given := slices.DeleteFunc([]bool{s.S3 != nil, s.SFTP != nil, s.Directory != nil}, func(set bool) bool { return !set })
	switch {
	case len(given) != 1:
		p.Add("spec", "needs exactly one of s3, sftp and directory")
	case s.S3 != nil:
		s.S3.validate(p)
	case s.SFTP != nil:
		s.SFTP.validate(p)
	case !path.IsAbs(s.Directory.Path):
		p.Add("spec.directory.path", "must be an absolute path, such as /mnt/backup")
	default:
		p.LimitText("spec.directory.path", s.Directory.Path, maxLine)
	}
	if s.State == nil {
		return
	}
	if s.State.Interval != "" && s.State.every() < shortestInterval {
		p.Add("spec.state.interval", "%.40q is not a time such as 6h or 24h, of at least 1m", s.State.Interval)
	}
	if s.State.Keep < 0 {
		p.Add("spec.state.keep", "cannot be negative")
	}
}

// dropEmpty lets a form move a target to another sort of place, by emptying the fields of the former.
func (s *Spec) dropEmpty() {
	if s.S3 != nil && *s.S3 == (S3{SecretAccessKey: s.S3.SecretAccessKey}) {
		s.S3 = nil
	}
	if s.SFTP != nil && *s.SFTP == (SFTP{}) {
		s.SFTP = nil
	}
	if s.Directory != nil && *s.Directory == (Directory{}) {
		s.Directory = nil
	}
}

func (s *S3) validate(p *resource.Problems) {
	// The message does not quote it, since a login may have been put in it.
	endpoint, err := url.Parse(s.Endpoint)
	isURL := err == nil && endpoint.Host != "" && (endpoint.Scheme == "https" || endpoint.Scheme == "http")
	if !isURL || strings.TrimSuffix(s.Endpoint, "/") != endpoint.Scheme+"://"+endpoint.Host {
		p.Add("spec.s3.endpoint", "must be a URL such as https://s3.example.com:9000, without the bucket or a login")
	}
	if err := s3utils.CheckValidBucketName(s.Bucket); err != nil {
		p.Add("spec.s3.bucket", "%.80q is not a bucket's name; a path within the bucket goes in prefix", s.Bucket)
	}
	p.LimitText("spec.s3.endpoint", s.Endpoint, maxLine)
	p.LimitText("spec.s3.prefix", s.Prefix, maxLine/2)
	if slices.Contains(strings.Split(s.Prefix, "/"), "..") {
		p.Add("spec.s3.prefix", "cannot hold ..")
	}
	p.LimitText("spec.s3.region", s.Region, maxLine)
	p.RequireText("spec.s3.accessKeyId", s.AccessKeyID, maxLine)
	p.RequireText("spec.s3.secretAccessKey", s.SecretAccessKey, maxLine)
	p.LimitText("spec.s3.caCert", s.CACert, resource.MaxText)
	if s.CACert == "" || len(s.CACert) > resource.MaxText {
		return
	}
	if _, err := pki.ParseCertificates(s.CACert); err != nil {
		p.Add("spec.s3.caCert", "%s", err)
	}
}

func (s *SFTP) validate(p *resource.Problems) {
	if !machine.IsSSHAddress(s.Address) {
		p.Add("spec.sftp.address", "%.260q is not HOST or HOST:PORT", s.Address)
	}
	p.RequireText("spec.sftp.user", s.User, 253)
	p.RequireText("spec.sftp.path", s.Path, maxLine)
	p.LimitText("spec.sftp.hostKey", s.HostKey, resource.MaxText)
	if _, err := machine.ParseHostKey(s.HostKey); err != nil {
		p.Add("spec.sftp.hostKey", `must be the server's public key, such as "ssh-ed25519 AAAA..."`)
	}
}

// String tells where the backups go.
func (s *Spec) String() string {
	switch {
	case s.S3 != nil:
		return strings.TrimSuffix(s.S3.Endpoint, "/") + "/" + path.Join(s.S3.Bucket, s.S3.Prefix)
	case s.SFTP != nil:
		return fmt.Sprintf("%s@%s:%s", s.SFTP.User, s.SFTP.Address, s.SFTP.Path)
	case s.Directory != nil:
		return s.Directory.Path
	}
	return ""
}

// Open returns the place of a valid spec, which works until ctx ends. Only SFTP needs the key.
func (s *Spec) Open(ctx context.Context, key *machine.KeySpec) (backup.Location, error) {
	switch {
	case s.S3 != nil:
		return backup.OpenS3(backup.S3Config{
			Endpoint: s.S3.Endpoint, Region: s.S3.Region, Bucket: s.S3.Bucket, Prefix: s.S3.Prefix, CACert: s.S3.CACert,
			AccessKeyID: strings.TrimSpace(s.S3.AccessKeyID), SecretAccessKey: strings.TrimSpace(s.S3.SecretAccessKey),
		})
	case s.Directory != nil:
		return backup.OpenDirectory(s.Directory.Path)
	case key.AgentKey != "":
		return nil, errors.New("its key is in an ssh-agent, and a BackupTarget needs one that the daemon stores")
	}
	signers, err := key.Signers()
	if err != nil {
		return nil, fmt.Errorf("the SSH key %w", err)
	}
	hostKey, err := machine.ParseHostKey(s.SFTP.HostKey)
	if err != nil {
		return nil, err
	}
	return backup.OpenSFTP(ctx, backup.SFTPConfig{
		Address: machine.WithSSHPort(
			s.SFTP.Address,
		),
		User:    s.SFTP.User,
		Path:    s.SFTP.Path,
		Signers: signers,
		HostKey: hostKey,
	})
}
