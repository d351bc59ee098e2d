package bundlebuild

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"
)

var (
	commonLicensePattern = regexp.MustCompile(`common-licenses/([\w.+-]*\w)`)
	declaredPattern      = regexp.MustCompile(`(?m)^License:[ \t]*(\S.*?)[ \t]*$`)
)

// deb is a downloaded package.
type deb struct {
	input
	path    string
	control string
	files   []string
}

// unpacked is a set of packages in one directory. No maintainer script has run.
type unpacked struct {
	// os.Root keeps an absolute link in a package from reaching the build machine's own files.
	*os.Root
	debs []deb
	// commonLicenses is the directory of the texts that copyright files refer to.
	commonLicenses string
}

func (a archive) unpack(ctx context.Context, j job, inputs []input) (unpacked, error) {
	if err := a.fetch(ctx, j, inputs); err != nil {
		return unpacked{}, err
	}
	root := filepath.Join(j.work, "root")
	licenses := filepath.Join(j.work, "licenses")
	u := unpacked{commonLicenses: filepath.Join(licenses, "usr/share/common-licenses")}
	for _, in := range inputs {
		d := deb{input: in, path: j.downloadPath(in.Digest)}
		if in.Type == typeLicenses {
			if _, err := run(ctx, j.work, nil, "dpkg-deb", "--extract", d.path, licenses); err != nil {
				return unpacked{}, err
			}
			continue
		}
		listing, err := run(ctx, j.work, nil, "dpkg-deb", "--vextract", d.path, root)
		if err != nil {
			return unpacked{}, err
		}
		for name := range strings.Lines(listing) {
			d.files = append(d.files, path.Clean(strings.TrimSuffix(name, "\n")))
		}
		d.control, err = run(ctx, j.work, nil, "dpkg-deb", "--field", d.path)
		if err != nil {
			return unpacked{}, err
		}
		u.debs = append(u.debs, d)
	}
	var err error
	u.Root, err = os.OpenRoot(root)
	return u, err
}

// part describes a package of the vendor's distribution, as in debian and trixie.
func (u unpacked) part(d deb, vendor, distribution string) part {
	qualifiers := map[string]string{"arch": field(d.control, "Architecture"), "distro": distribution}
	// Advisories and source code go by the source package: "NAME", or "NAME (VERSION)".
	if source := field(d.control, "Source"); source != "" {
		qualifiers["upstream"] = strings.NewReplacer(" (", "@", ")", "").Replace(source)
	}
	url := packageurl.NewPackageURL(packageurl.TypeDebian, vendor, d.Name, d.Version,
		packageurl.QualifiersFromMap(qualifiers), "")
	p := part{Name: d.Name, Version: d.Version, Digest: d.Digest, URL: url.String()}

	copyright, err := fs.ReadFile(u.FS(), "usr/share/doc/"+d.Name+"/copyright")
	if err != nil {
		return p // the build warns of a part with no notice
	}
	p.Notices = []notice{{"copyright", copyright}}
	for _, name := range captures(commonLicensePattern, copyright) {
		// Some copyright files name a text that does not exist.
		if text, err := os.ReadFile(filepath.Join(u.commonLicenses, name)); err == nil {
			p.Notices = append(p.Notices, notice{"common-licenses/" + name, text})
		}
	}
	// Only the machine-readable format declares licences.
	if field(string(copyright), "Format") != "" {
		p.Licenses = captures(declaredPattern, copyright)
	}
	return p
}

// captures lists the distinct matches of a pattern's group, in order.
func captures(pattern *regexp.Regexp, text []byte) (all []string) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		all = append(all, string(match[1]))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
