package resource

import "fmt"

// TierStandard is the only tier.
const TierStandard = "standard"

// The addon whose endpoints have a status field of their own, and its port.
const (
	NodeExporter     = "node_exporter"
	NodeExporterPort = 9100
)

// Addon is a program that runs beside a service, on each of its hosts.
type Addon struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (a Addon) String() string { return a.Name + "@" + a.Version }

// ServiceStatus is shared by the kinds that run on hosts.
type ServiceStatus struct {
	CACert                string   `json:"caCert"`
	Port                  int      `json:"port"`
	Addons                []string `json:"addons"`
	NodeExporterEndpoints []string `json:"nodeExporterEndpoints"`
	// Warnings need attention, though the service is as its spec says.
	Warnings []string `json:"warnings,omitempty"`
}

func (p *Problems) checkTier(tier string) {
	if tier != "" && tier != TierStandard {
		p.Add("spec.tier", "%q is not offered; the only tier is %s", tier, TierStandard)
	}
}

func (p *Problems) checkAddons(addons []Addon) {
	listed := map[string]bool{}
	for i, addon := range addons {
		path := fmt.Sprintf("spec.addons[%d]", i)
		p.requireText(path+".name", addon.Name, 32)
		p.requireText(path+".version", addon.Version, 16)
		if listed[addon.Name] {
			p.Add(path+".name", "%q is listed twice", addon.Name)
		}
		listed[addon.Name] = true
	}
}
