package kindcmd

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

const eventsInBundle = 5000

func (c commands) newSupportBundle() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "support-bundle --out FILE",
		Short:   "Collect status, events, logs and host facts in one archive",
		Example: cli.Examples("airlift support-bundle --out support.tar.gz"),
		Long: `Collect status, events, logs and host facts in one .tar.gz archive.

It holds no password, key, token or profile. It does hold names, labels and
addresses, and etcd's logs name the keys of slow requests. What cannot be read,
for lack of a right or because a host is down, is listed in its problems.txt.`,
		Args: cli.Arguments(0, 0),
	}
	out := cmd.Flags().String("out", "", "the file to write")
	folder := cli.FolderFlag(cmd)
	cli.RequireFlags(cmd, "out")
	return c.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		b := &supportBundle{app: *c.App, folder: *folder}
		err := c.Files.Replace(*out, 0o600, func(file io.Writer) error { return b.write(ctx, file) })
		if err != nil {
			return err
		}
		for _, problem := range b.problems {
			fmt.Fprintln(c.Stderr, "left out:", cli.Printable(problem))
		}
		fmt.Fprintln(c.Stdout, "wrote", *out)
		return nil
	})
}

type supportBundle struct {
	// app is a copy, whose output goes to the file that is being added.
	app      cli.App
	folder   string
	archive  *tar.Writer
	problems []string
}

func (b *supportBundle) write(ctx context.Context, file io.Writer) error {
	compressed := gzip.NewWriter(file)
	b.archive = tar.NewWriter(compressed)
	resources, err := b.app.Select(ctx, cli.Selection{Kinds: b.app.Kinds.Kinds()}, b.folder, nil)
	if err != nil {
		return err
	}
	parts := []func(context.Context, []*resource.Resource) error{b.addOverview, b.addServices, b.addHosts}
	for _, add := range parts {
		if err := add(ctx, resources); err != nil {
			return err
		}
	}
	if err := b.addFile("problems.txt", []byte(strings.Join(append(b.problems, ""), "\n"))); err != nil {
		return err
	}
	if err := b.archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

// add keeps what fill prints, even if that then fails. Only a daemon that is gone ends the collection.
func (b *supportBundle) add(name string, fill func() error) error {
	var content bytes.Buffer
	b.app.Stdout = &content
	err := fill()
	if errors.Is(err, client.ErrUnreachable) {
		return err
	}
	if err != nil {
		b.problems = append(b.problems, name+": "+strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return b.addFile(name, content.Bytes())
}

func (b *supportBundle) addFile(name string, content []byte) error {
	header := &tar.Header{Name: "airlift-support/" + name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}
	if err := b.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := b.archive.Write(content)
	return err
}

// fileName is unique, and cannot lead out of its directory whatever the resource is called.
func fileName(r *resource.Resource) string {
	return fmt.Sprintf("%.100s-%s.txt", url.PathEscape(r.Metadata.Name), r.Key())
}

func (b *supportBundle) addOverview(ctx context.Context, resources []*resource.Resource) error {
	err := b.add("status.txt", func() error {
		_, err := b.app.WriteStatus(ctx, b.folder)
		return err
	})
	if err != nil {
		return err
	}
	err = b.add("daemon.json", func() error {
		daemon, err := b.app.Daemon.Daemon(ctx)
		if err != nil {
			return err
		}
		return cli.WriteJSON(b.app.Stdout, daemon)
	})
	if err != nil {
		return err
	}
	if b.folder == "" {
		if err := b.addEvents(ctx, "events.txt", ""); err != nil {
			return err
		}
	}
	return b.add("resources.yaml", func() error { return manifest.WriteYAML(b.app.Stdout, resources...) })
}

func (b *supportBundle) addEvents(ctx context.Context, name, id string) error {
	return b.add(name, func() error {
		_, err := b.app.WriteEvents(ctx, id, eventsInBundle)
		return err
	})
}

func (b *supportBundle) addServices(ctx context.Context, resources []*resource.Resource) error {
	for _, r := range resources {
		kind := b.app.Kind(r.Kind)
		if !kind.Hosted {
			continue
		}
		name := kind.Segment + "-" + fileName(r)
		if err := b.addEvents(ctx, "events/"+name, r.Metadata.ID); err != nil {
			return err
		}
		err := b.add("logs/"+name, func() error { return b.app.WriteLogs(ctx, r, api.LogsRequest{Tail: api.MostLogLines}) })
		if err != nil {
			return err
		}
	}
	return nil
}

// addHosts leaves out the Machines that are free and well, of which there may be thousands.
func (b *supportBundle) addHosts(ctx context.Context, resources []*resource.Resource) error {
	var machines []*resource.Resource
	for _, r := range resources {
		claimed := resource.StatusOrZero[machine.Status](r).ClaimedBy != ""
		if r.Kind == machine.Kind && (claimed || r.Status.Concern() > resource.Settled) {
			machines = append(machines, r)
		}
	}
	facts := make([]machine.Facts, len(machines))
	failures := make([]error, len(machines))
	var calls errgroup.Group
	calls.SetLimit(checksAtOnce)
	for i, r := range machines {
		calls.Go(func() error {
			failures[i] = b.app.Daemon.Post(ctx, b.app.Kind(r.Kind), r.Metadata.ID, machine.VerbFacts, nil, &facts[i])
			return ctx.Err()
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	for i, r := range machines {
		err := b.add("hosts/"+fileName(r), func() error {
			fmt.Fprint(b.app.Stdout, facts[i].Text)
			if facts[i].Problem != "" {
				return errors.New(facts[i].Problem)
			}
			return failures[i]
		})
		if err != nil {
			return err
		}
	}
	return nil
}
