package etcd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"
)

// resolveVersion finds the release that a full or a minor version means.
func resolveVersion(wanted string, offered []string) (string, error) {
	var best *version.Version
	for _, text := range offered {
		candidate, err := version.NewVersion(text)
		if err == nil && means(wanted, text) && (best == nil || candidate.GreaterThan(best)) {
			best = candidate
		}
	}
	if best == nil {
		list := cmp.Or(strings.Join(offered, ", "), "none")
		return "", fmt.Errorf("the bundle has no etcd %q; it offers %s", wanted, list)
	}
	return best.Original(), nil
}

func means(wanted, release string) bool {
	wanted = strings.TrimPrefix(wanted, "v")
	return wanted == release || (strings.Count(wanted, ".") == 1 && strings.HasPrefix(release, wanted+"."))
}

// minorOf counts minor versions, so that neighbours differ by one. It is 0 for what is no version.
func minorOf(text string) int {
	parsed, err := version.NewVersion(text)
	if err != nil {
		return 0
	}
	return parsed.Segments()[0]*1000 + parsed.Segments()[1]
}

func older(a, b string) bool {
	first, firstErr := version.NewVersion(a)
	second, secondErr := version.NewVersion(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}

// checkUpgrade holds to the paths that etcd supports. from is the oldest version that a member runs.
func checkUpgrade(from, to string) error {
	leastBefore := map[int]string{3006: "3.5.32", 3007: "3.6.11"}
	least := leastBefore[minorOf(to)]
	switch distance := minorOf(to) - minorOf(from); {
	case distance < 0:
		const remedy = "restore a snapshot from before the upgrade into a new cluster instead"
		return fmt.Errorf("cannot go back from %s to %s; %s", from, to, remedy)
	case distance > 1:
		return fmt.Errorf("cannot skip a minor version from %s to %s; upgrade by one at a time", from, to)
	case distance == 1 && older(from, least):
		return fmt.Errorf("cannot go from %s to %s; upgrade to %s or later first", from, to, least)
	}
	return nil
}

// oldestVersion is the oldest that a member was last seen running, or else the one that the cluster was made with.
func (r *record) oldestVersion() (oldest string) {
	for _, kept := range r.Members {
		if ran := cmp.Or(kept.Ran, kept.Version); kept.Admitted && (oldest == "" || older(ran, oldest)) {
			oldest = ran
		}
	}
	return cmp.Or(oldest, r.Version)
}

// releaseFor returns the release that a spec's etcdVersion means.
// A minor version stays with the release that it had, also on the way back.
func (r *record) releaseFor(wanted string, offered []string) (string, error) {
	for _, known := range []string{r.Version, r.oldestVersion()} {
		if known != "" && means(wanted, known) {
			return known, nil
		}
	}
	return resolveVersion(wanted, offered)
}
