package openvpn

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/service"
)

// waitingPackages is the last comparison of a host's packages with the bundle's.
type waitingPackages struct {
	// Of identifies both sides, so that they are compared again only once one has changed.
	Of    string   `json:"of"`
	Newer []string `json:"newer,omitempty"`
}

// observePackages leaves the last comparison as it is if a new one fails. The next observation tries again.
func (d *deployment) observePackages(ctx context.Context) {
	if d.packages.Of == "" {
		d.packages = d.record.Get().Packages
	}
	if !d.isInstalled() || d.host.Retired || d.installation() == portable {
		d.packages = waitingPackages{}
		return
	}
	layers := packageLayers(d.Bundle)
	sides := d.host.ID + d.host.Facts.Text("packages")
	for _, layer := range layers {
		sides += layer.Digest
	}
	if digest(sides) == d.packages.Of {
		return
	}
	var offers []string
	for _, layer := range layers {
		listed, _ := packagesIn(layer) // a layer that is no repository offers none
		offers = append(offers, listed...)
	}
	output, err := d.host.Query(ctx, scripts().Script("newer_packages", nil, offers...))
	if err == nil {
		d.packages = waitingPackages{Of: digest(sides), Newer: strings.Fields(output)}
	}
}

func (d *deployment) recordPackages() error {
	if d.packages.Of == "" || d.packages.Of == d.record.Get().Packages.Of {
		return nil
	}
	return d.record.Set(func(r *record) { r.Packages = d.packages })
}

func packageLayers(b *bundle.Bundle) (layers []bundle.Layer) {
	for _, c := range b.Components {
		if c.Name != component {
			continue
		}
		if layer, err := b.LayerFor(component, "", c.Architecture, c.OSRelease); err == nil && layer.Digest == c.Digest {
			layers = append(layers, layer)
		}
	}
	return layers
}

// packagesIn returns the arguments of scripts/newer_packages.sh for one repository.
func packagesIn(layer bundle.Layer) (offers []string, err error) {
	index, err := readIndex(layer)
	var name string
	for line := range strings.Lines(index) {
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); field {
		case "Package":
			name = value
		case "Version":
			offers = append(offers, fmt.Sprint(layer.OSRelease, " ", layer.Architecture, " ", name, " ", value))
		}
	}
	return offers, err
}

func readIndex(layer bundle.Layer) (string, error) {
	unzipped, err := gzip.NewReader(layer.Reader())
	if err != nil {
		return "", err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if err != nil {
			return "", err
		}
		if path.Clean(header.Name) == "Packages" {
			index, err := io.ReadAll(archive)
			return string(index), err
		}
	}
}

// upgradeIsDue needs the run to have put the bundle's repository on the host, which the planner sees to.
func (d *deployment) upgradeIsDue() bool {
	_, refreshing := d.Operation(api.VerbRefresh)
	return refreshing && len(d.packages.Newer) > 0 && !d.upgradeTried
}

// upgradePackages does not fail, so that the services are restarted with what it did upgrade.
func (d *deployment) upgradePackages(ctx context.Context) error {
	d.upgradeTried = true
	err := d.host.DoTo(ctx, scripts().Script("upgrade_packages", nil, d.packages.Newer...), io.Discard)
	if err != nil {
		d.upgradeFault = condition.New(condition.StepFailed, "%s", lastLine(err.Error())).NeedsOperator()
	}
	return nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}

func (d *deployment) packagesWarning() error {
	if len(d.packages.Newer) == 0 {
		return nil
	}
	name := service.CommandWord(d.Resource.Metadata.Name, d.Resource.Metadata.ID)
	return condition.New(PackagesWaiting, "newer packages are waiting in the bundle: %s",
		strings.Join(d.packages.Newer, ", ")).
		WithRemedy("`airlift refresh %s %s` installs them and restarts the server", ServerKind, name)
}

// awaitedLock names dpkg's lock and its holder, if those keep a step from being taken.
func (d *deployment) awaitedLock() string {
	needsApt := d.host.NeedsRun && !d.host.Facts.Has("installed") || d.upgradeIsDue()
	needsApt = needsApt && d.installation() == fromPackages
	if !needsApt || d.host.Fault != nil || d.host.Unfit != nil || !d.host.Facts.Has("locked") {
		return ""
	}
	return fmt.Sprintf("dpkg's lock on %s: %s", d.host.Label(), d.host.Facts["locked"][0])
}
