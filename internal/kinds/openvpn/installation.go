package openvpn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/roles"
)

// installation is the way in which a host gets the server's programs, and names the role's tasks for that.
type installation string

const (
	fromPackages installation = "packages"
	portable     installation = "portable"

	portableComponent = "openvpn-portable"

	apparmorRules = "/{etc,run,var/lib}/airlift-*/{,**} rwk, capability setpcap,"
)

// chooseInstallation prefers packages, which the host's owner can audit and patch with the system's own tools.
func chooseInstallation(b *bundle.Bundle, facts service.Facts) installation {
	hasPackages := slices.ContainsFunc(b.Components, func(c bundle.Component) bool {
		return c.Name == component && c.Version == b.DefaultVersion(component) && c.OSRelease == facts.Text("release")
	})
	switch {
	case facts.Has("portable"):
		return portable
	case hasPackages && !facts.Says("lacks", "apt-get"), len(b.Versions(portableComponent)) == 0:
		return fromPackages
	}
	return portable
}

func (d *deployment) installation() installation { return chooseInstallation(d.Bundle, d.host.Facts) }

func (i installation) component() string {
	if i == portable {
		return portableComponent
	}
	return component
}

func (i installation) checkPrerequisites(facts service.Facts) error {
	lacking := slices.Clone(facts["lacks"])
	if i == portable {
		lacking = slices.DeleteFunc(lacking, func(name string) bool { return name == "apt-get" })
	}
	var problems []error
	if len(lacking) > 0 {
		problems = append(problems, unfit("a VPN server needs %s, which the host lacks", strings.Join(lacking, " and ")))
	}
	if profiles := facts["apparmor"]; i == fromPackages && len(profiles) > 0 {
		confined := unfit("AppArmor enforces the profile %s, which does not know Airlift's paths", profiles[0])
		problems = append(problems, confined.WithRemedy("add '%s' to its file in /etc/apparmor.d/local, and reload it",
			apparmorRules))
	}
	return errors.Join(problems...)
}

// solve asks apt whether it could install the packages. It has no verdict about a host whose packages are changing.
func solve(ctx context.Context, b *bundle.Bundle, host hosts.Host, facts service.Facts) error {
	layer, err := b.LayerFor(component, "", facts.Text("architecture"), facts.Text("release"))
	if err != nil || !facts.Has("dpkg") || facts.Has("locked") || facts.Has("interrupted") {
		return nil //nolint:nilerr // the preflight names a layer that is missing
	}
	index, err := readIndex(layer)
	if err != nil {
		return err
	}
	vars := hosts.Vars{"index": index, "program": roles.PackagesScript()}
	output, err := host.Query(ctx, scripts().Script("solve_packages", vars))
	if err != nil {
		return err
	}
	return aptProblem(output)
}

// aptProblem reads the output of apt-get --simulate.
func aptProblem(output string) error {
	var removed, unmet, failures []string
	for line := range strings.Lines(output) {
		words := strings.Fields(line)
		switch {
		case len(words) < 2:
		case words[0] == "Remv":
			removed = append(removed, words[1])
		case words[0] == "E:":
			failures = append(failures, strings.Join(words[1:], " "))
		case strings.HasPrefix(line, " ") && strings.Contains(line, " but "):
			unmet = append(unmet, strings.Join(words, " "))
		}
	}
	const cannot = "apt cannot install the server from the bundle"
	switch {
	case len(removed) > 0:
		return unfit(cannot+" without removing %s", strings.Join(removed, ", ")).
			WithRemedy("remove those yourself, or use a bundle without this release's package set")
	case len(unmet) > 0:
		return unfit(cannot+" (%s)", strings.Join(unmet[:min(len(unmet), 3)], ", ")).
			WithRemedy("use a bundle as new as the host's packages, or one without this release's package set")
	case len(failures) > 0:
		return unfit(cannot+": %s", failures[0]).WithRemedy("mend the host's apt, or use another host")
	}
	return nil
}

// mostSolutions bounds the memory. A pool has few distinct sets of packages.
const mostSolutions = 1000

// solutions spares free hosts a simulation at each resync. Its zero value is ready.
type solutions struct {
	mu sync.Mutex
	// fit holds the digests of dpkg's status on hosts for which there was no problem.
	fit map[string]bool
}

// check asks again about a host that had a problem, which an edit of apt's settings may have ended.
func (s *solutions) check(ctx context.Context, b *bundle.Bundle, host hosts.Host, facts service.Facts) error {
	key := facts.Text("release") + facts.Text("dpkg")
	s.mu.Lock()
	fit := s.fit[key]
	s.mu.Unlock()
	if fit {
		return nil
	}
	err := solve(ctx, b, host, facts)
	if err != nil || facts.Has("locked") || facts.Has("interrupted") {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fit == nil || len(s.fit) >= mostSolutions {
		s.fit = map[string]bool{}
	}
	s.fit[key] = true
	return nil
}
