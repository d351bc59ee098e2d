package openvpn

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/service"
)

func TestChooseInstallation(t *testing.T) {
	packages := bundle.Component{Name: component, Version: "2.6", OSRelease: "debian-12"}
	earlier := &bundle.Bundle{Manifest: bundle.Manifest{Components: []bundle.Component{packages}}}
	stock := &bundle.Bundle{Manifest: bundle.Manifest{Components: []bundle.Component{
		packages, {Name: portableComponent, Version: "2.6.14"},
	}}}
	for facts, want := range map[string]installation{
		"release debian-12":                fromPackages,
		"release ubuntu-22.04":             portable,
		"release debian-12\nlacks apt-get": portable,
		"release debian-12\nportable":      portable,
	} {
		assert.Equal(t, want, chooseInstallation(stock, service.ParseFacts(facts)), facts)
	}
	assert.Equal(t, fromPackages, chooseInstallation(earlier, service.ParseFacts("release ubuntu-22.04")),
		"the preflight then names the package set that is missing")

	confined := service.ParseFacts("apparmor openvpn")
	assert.ErrorContains(t, fromPackages.checkPrerequisites(confined), "AppArmor enforces the profile openvpn")
	assert.NoError(t, portable.checkPrerequisites(confined))
}
