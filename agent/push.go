package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/bundle"
)

const (
	runtimeLayer  = "ansible"
	firewallLayer = "nftables"
	// unpackerLayer has a faster gzip. A bundle need not have it, and no run keeps it on the host.
	unpackerLayer = "igzip"
	// unpackerThreshold is the unpacked size from which that saves more time than its own upload takes.
	unpackerThreshold = 24 << 20
)

var errNoSFTP = errors.New("the host offers no usable SFTP")

// LayerRef names a component of a bundle. An empty Version means the default one.
// On the host, the layer is at /opt/airlift/current/NAME.
type LayerRef struct {
	Name    string
	Version string
}

func withRuntime(refs []LayerRef) []LayerRef {
	return append([]LayerRef{{Name: runtimeLayer}, {Name: firewallLayer}}, refs...)
}

func findLayers(b *bundle.Bundle, refs []LayerRef, architecture, osRelease string) ([]bundle.Layer, error) {
	var layers []bundle.Layer
	for _, ref := range refs {
		layer, err := b.LayerFor(ref.Name, ref.Version, architecture, osRelease)
		if err != nil {
			return nil, operatorError{err}
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

// platform is what the last Preflight has found.
type platform struct {
	architecture, release string
	seen                  time.Time
}

// findUnpacker returns the layer that should go up before these, if there is one.
func findUnpacker(b *bundle.Bundle, layers []bundle.Layer) (bundle.Layer, bool) {
	var size int64
	for _, layer := range layers {
		size += layer.UnpackedSize
	}
	if size < unpackerThreshold {
		return bundle.Layer{}, false
	}
	unpacker, err := b.LayerFor(unpackerLayer, "", layers[0].Architecture, "")
	return unpacker, err == nil
}

func (h *Host) findLayers(ctx context.Context, b *bundle.Bundle, refs []LayerRef) ([]bundle.Layer, error) {
	if known := h.platform.Load(); known != nil && time.Since(known.seen) < time.Minute {
		return findLayers(b, refs, known.architecture, known.release)
	}
	out, err := h.output(ctx, userShell, newScript("facts").call("platform"))
	if err != nil {
		return nil, err
	}
	raw := parseRawFacts(out)
	return findLayers(b, refs, raw.architecture(), raw.last("release"))
}

func hexDigest(layer bundle.Layer) string { return strings.TrimPrefix(layer.Digest, "sha256:") }

// links gives the NAME=DIGEST arguments of the functions in scripts/layers.sh.
func links(layers []bundle.Layer) []string {
	var pairs []string
	for _, layer := range layers {
		pairs = append(pairs, layer.Name+"="+hexDigest(layer))
	}
	return pairs
}

// Push puts one layer on the host, unless it is there, and returns its directory. It is for a tool that a script
// needs: the receipt stays as it is, and the next Converge removes the layer.
func (h *Host) Push(ctx context.Context, owner Owner, b *bundle.Bundle, ref LayerRef) (dir string, err error) {
	layers, err := h.findLayers(ctx, b, []LayerRef{ref})
	if err != nil {
		return "", err
	}
	if err := h.push(ctx, owner, "claim", b, layers, func(Event) {}); err != nil {
		return "", err
	}
	return homeDir + "/layers/" + hexDigest(layers[0]), nil
}

// push installs those of the layers that the host lacks or has damaged. Each is unpacked while the next one is
// uploaded, and stays even if the link is then cut. claim is the function of fence.sh with which each script begins.
func (h *Host) push(
	ctx context.Context, owner Owner, claim string, b *bundle.Bundle, layers []bundle.Layer, report func(Event),
) error {
	begin := newScript("fence", "layers").call(claim, owner.words()...)
	inbox := homeDir + "/incoming/" + rand.Text()
	args := []string{inbox}
	for _, layer := range layers {
		args = append(args, hexDigest(layer))
	}
	lacking, err := h.change(ctx, owner, report, begin.call("stage", args...))
	if err != nil {
		return err
	}
	isInstalled := func(l bundle.Layer) bool { return !strings.Contains(lacking, hexDigest(l)) }
	layers = slices.DeleteFunc(slices.Clone(layers), isInstalled)
	// The digest of the layer whose gzip unpacks the next one, or "" for the host's own.
	unpackWith := ""
	unpacker, hasUnpacker := findUnpacker(b, layers)
	if hasUnpacker {
		layers = slices.Insert(layers, 0, unpacker)
	}

	installs, ctx := errgroup.WithContext(ctx)
	installs.SetLimit(1)
	for _, layer := range layers {
		name := strings.TrimSpace(layer.Name + " " + layer.Version)
		report(Event{EventUpload, fmt.Sprintf("uploading %s (%s)", name, formatSize(layer.Size))})
		path := inbox + "/" + layer.Name
		uploadErr := h.upload(ctx, layer, path)
		install := begin.call("install_layer", path, hexDigest(layer), unpackWith)
		if hasUnpacker {
			unpackWith = hexDigest(unpacker)
		}
		installs.Go(func() error {
			if uploadErr != nil {
				return fmt.Errorf("upload %s: %w", name, uploadErr)
			}
			if _, err := h.change(ctx, owner, nil, install); err != nil {
				return fmt.Errorf("install %s: %w", name, err)
			}
			return nil
		})
		if uploadErr != nil {
			break
		}
	}
	return installs.Wait()
}

func (h *Host) upload(ctx context.Context, layer bundle.Layer, path string) error {
	// A host whose disk hangs still answers keepalives.
	var gaveUp atomic.Bool
	stalled := time.AfterFunc(scriptTimeout, func() {
		gaveUp.Store(true)
		_ = h.link.Close()
	})
	defer stalled.Stop()
	layer.Data = watchedData{layer.Data, stalled}
	err := h.withSession(ctx, func(session *ssh.Session) error { return uploadBySFTP(session, layer, path) })
	if errors.Is(err, errNoSFTP) {
		err = h.stream(ctx, "exec cat >"+quote(path), layer.Reader(), ignoreOutput)
	}
	if err != nil && gaveUp.Load() {
		return withRemedy(fmt.Errorf("the host took no data for %s", scriptTimeout), "check its disk")
	}
	return err
}

// watchedData resets its timer at each read.
type watchedData struct {
	io.ReaderAt
	stalled *time.Timer
}

func (d watchedData) ReadAt(p []byte, offset int64) (int, error) {
	d.stalled.Reset(scriptTimeout)
	return d.ReaderAt.ReadAt(p, offset)
}

func uploadBySFTP(session *ssh.Session, layer bundle.Layer, path string) error {
	requests, err := session.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	if err := session.RequestSubsystem("sftp"); err != nil {
		return errNoSFTP
	}
	client, err := sftp.NewClientPipe(replies, requests, sftp.UseConcurrentWrites(true))
	if err != nil {
		return errNoSFTP // as when a login shell prints text
	}
	defer client.Close()
	file, err := client.Create(path)
	if err != nil {
		return errNoSFTP // as when SFTP is confined to a directory; cat will name any other cause
	}
	if _, err := io.Copy(file, layer.Reader()); err != nil {
		return err
	}
	return file.Close()
}

func formatSize(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%d kB", (bytes+999)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
