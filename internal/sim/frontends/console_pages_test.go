package frontends

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/sim"
)

const markup = `"'></textarea></title><blink x="1">&amp;`

// allNamed has a resource of each kind with that name. A reference finds it by the name too.
func allNamed(name string) string {
	return fmt.Sprintf(`
- {kind: Folder, metadata: {name: %[1]q, description: %[1]q, labels: {%[1]q: "one\ntwo = three "}}, spec: {}}
- {kind: AccessPolicy, metadata: {name: %[1]q}, spec: {content: "{\"rules\":\n[]}"}}
- {kind: User, metadata: {name: %[1]q}, spec: {accessPolicyIds: [%[1]q, admin]}}
- {kind: UserToken, metadata: {name: %[1]q}, spec: {userId: %[1]q, expiresAt: "2099-01-01"}}
- {kind: VpcSubnet, metadata: {name: %[1]q}, spec: {vpcId: site, ipv4Cidr: 10.20.2.0/24}}
- kind: Machine
  metadata: {name: %[1]q, folderId: %[1]q, labels: {rack: %[1]q}}
  spec: {vpcSubnetId: %[1]q, privateIpv4: 10.20.2.11, ssh: {privateKeyId: ops}}
- {kind: Etcd, metadata: {name: %[1]q}, spec: {instances: [{id: a, vpcSubnetId: %[1]q}], tuning: {maxRequestKiB: 9}}}
- {kind: FloatingIp, metadata: {name: %[1]q}, spec: {address: 203.0.113.10}}
- {kind: OpenVpn, metadata: {name: %[1]q}, spec: {vpcSubnetId: app, floatingIpId: %[1]q}}
- {kind: OpenVpnUserSettings, metadata: {name: %[1]q}, spec: {allowedIpV4Cidrs: [10.20.1.0/24, 10.20.2.0/24]}}
- {kind: OpenVpnUser, metadata: {name: %[1]q}, spec: {openVpnId: %[1]q, openVpnSettingsIds: [%[1]q]}}
- {kind: Transaction, metadata: {name: %[1]q}, spec: {vpcs: [{metadata: {name: %[1]q}, spec: {}}]}}`, name)
}

func runWithAllKinds(t *testing.T, history func(*site)) {
	run(t, 1, func(s *site) {
		s.Do(func() { s.AddMachine(markup, "10.20.2.11").Journal = []string{markup} })
		s.Apply("%s", allNamed(markup))
		named := sim.Ref{Segment: "etcd", Name: markup}
		s.AwaitReconciled(named, sim.Ref{Segment: "open-vpn-user", Name: markup})
		s.Operate(named, "snapshot", nil)
		s.Operate(named, "pause", nil)
		history(s)
	})
}

func TestEveryPageKeepsMarkupAsTextAndShowsNoSecret(t *testing.T) {
	runWithAllKinds(t, func(s *site) {
		b := s.logIn(s.adminToken())
		var showing int
		b.crawl(func() {
			require.Equal(s, http.StatusOK, b.response.Code, "%s: %s", b.at, b.text())
			assert.Empty(s, elements(b.page, "blink"), b.at)
			assert.NotRegexp(s, `PRIVATE KEY|rootPassword: |airlift_[0-9a-f]{64}`, b.response.Body.String(), b.at)
			if strings.Contains(b.text(), markup) {
				showing++
			}
			if strings.HasSuffix(b.at.Path, "/edit") {
				b.press("Show the plan")
				assert.Empty(s, elements(b.page, "blink"), b.at)
				assert.Contains(s, b.text(), "is unchanged", "a form that is only opened changes nothing: %s", b.at)
			}
		})
		assert.Greater(s, showing, 80)
		b.open("/search?text=" + url.QueryEscape(markup) + "&labels=" + url.QueryEscape(markup))
		assert.Empty(s, elements(b.page, "blink"))
	})
}

func TestControlsFollowRights(t *testing.T) {
	runWithAllKinds(t, func(s *site) {
		b := s.logIn(s.token("reader", `{"action": "read", "resources": ["Etcd", "OpenVpnUser"]}`))
		b.crawl(func() {
			require.Equal(s, http.StatusOK, b.response.Code, "%s: %s", b.at, b.text())
			assert.NotRegexp(s, `/(do|new|edit|logs|apply|audit|machine)\b`, b.at.Path)
		})
		path := "/r" + s.Path(sim.Ref{Segment: "etcd", Name: markup})
		for _, refused := range []string{path + "/edit", path + "/logs", path + "/do/resume", "/audit", "/r/machine"} {
			assert.Equal(s, http.StatusForbidden, b.open(refused).response.Code, refused)
		}
		assert.Contains(s, b.send(http.MethodPost, path+"/do/resume", nil).text(), "no policy")
		assert.NotContains(s, b.send(http.MethodPost, path+"/do/secrets", nil).text(), "spec.rootPassword")
		assert.Regexp(s, `"name":"reader".*"action":"resume".*"outcome":"refused"`, s.airlift("audit"))
	})
}

func TestOverviewPutsAFaultFirst(t *testing.T) {
	runWithCluster(t, 4, func(s *site) {
		b := s.logIn(s.adminToken())
		assert.Regexp(s, `No resource needs attention.*kv Reconciled 3/3.*Free Machines.*vm-4.*Recent changes`, b.text())
		s.On("vm-2", func(m *sim.Machine) { m.Cut(time.Hour) })
		s.AwaitCondition(kv(), "Unreachable")
		assert.Regexp(s, `Needs attention fault cluster kv Unreachable on vm-2 .*etcd clusters`, b.open("/").text())
		assert.Regexp(s, `Members.* b .*unknown Host vm-2`, b.follow("kv").text())
	})
}

func TestListsPageAndFilter(t *testing.T) {
	run(t, 0, func(s *site) {
		var many string
		for i := range 120 {
			many += fmt.Sprintf("- {kind: Vpc, metadata: {name: net-%03d, labels: {odd: '%d'}}, spec: {}}\n", i, i%2)
		}
		s.Apply("%s", many)
		b := s.logIn(s.adminToken()).follow("VPCs", "Next", "Next")
		assert.Regexp(s, `net-100 .* site .* 101 to 121 of 121`, b.text())
		b.open("/r/vpc?labels=odd%3D1").follow("Next")
		assert.Regexp(s, `net-101 \S+ \S+ net-103 .* 51 to 60 of 60`, b.text())
		assert.Contains(s, b.open("/r/vpc?text=T-11").text(), "1 to 10 of 10")
		_, notes := b.open("/r/vpc?labels=odd+in").field("labels")
		assert.NotEmpty(s, notes)

		_, notes = b.follow("Subnets", "New subnet").field("spec.vpcId")
		assert.Contains(s, notes, "Type a name")
		assert.Contains(s, b.follow("Audit log", "Next", "Next").text(), "net-000")
	})
}
