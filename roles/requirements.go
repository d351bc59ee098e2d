package roles

import (
	"io/fs"
	"slices"
	"strings"
)

// IsReserved reports whether Airlift's own variables, layers, tables or directories in /etc begin with the word.
func IsReserved(word string) bool {
	return slices.Contains(strings.Fields(
		"addon addons agent airlift ansible etcd firewall host nftables openvpn playbooks vpn"), word)
}

// OldestPackages returns, by name, the oldest version of each package with which the role works.
// It is empty for a name that is no role's.
func OldestPackages(role string) map[string]string {
	oldest := map[string]string{}
	if _, err := fs.Stat(files, role+"/vars/main.yml"); err != nil {
		return oldest
	}
	for pair := range strings.FieldsSeq(Vars(role)[role+"_oldest_packages"]) {
		name, version, _ := strings.Cut(pair, "=")
		oldest[name] = version
	}
	return oldest
}
