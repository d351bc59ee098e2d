package frontends

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/sim"
)

// apply goes through the plan, and returns its text.
func (b *browser) apply() string {
	b.Helper()
	plan := b.press("Show the plan").text()
	require.Contains(b, b.press("Apply").outcome(), "The request is done")
	return plan
}

// outcome loads the page again, as its script would, until the request has ended.
func (b *browser) outcome() string {
	b.Await("the request's end", func() bool { return !strings.Contains(b.open("").text(), "The request is under way") })
	return b.text()
}

func (s *site) clusterStatus() (status etcd.Status) {
	s.AwaitReconciled(kv())
	s.Status(kv(), &status)
	return status
}

func TestFormKeepsWhatWasTyped(t *testing.T) {
	run(t, 3, func(s *site) {
		b := s.logIn(s.adminToken()).follow("Create a cluster")
		b.fill("metadata.name", " kv ").fill("spec.quotaGiB", "lots").fill("metadata.labels", "team").press("Show the plan")
		assert.Equal(s, http.StatusUnprocessableEntity, b.response.Code)
		value, notes := b.field("spec.quotaGiB")
		assert.Equal(s, "lots", value)
		assert.Contains(s, notes, `"lots" is not`)
		_, notes = b.field("metadata.labels")
		assert.Contains(s, notes, "not in the form key=value")

		b.fill("spec.quotaGiB", "4").fill("metadata.labels", "team = red\r\n\r\n").fill("spec.instances[1].id", "a")
		_, notes = b.press("Show the plan").field("spec.instances[1].id")
		assert.Contains(s, notes, "repeats the id")

		b.fill("spec.instances[1].id", "x").press("YAML")
		manifest, _ := b.field("manifest")
		assert.Contains(s, manifest, "team: red")
		broken := strings.Replace(manifest, "quotaGiB", "quota", 1)
		manifest, _ = b.fill("manifest", broken).press("Form").field("manifest")
		assert.Equal(s, broken, manifest)
		assert.Contains(s, b.text(), "Nothing was changed")

		b.fill("manifest", strings.Replace(broken, "quota: 4", "quotaGiB: 5", 1)).press("Form", "Show the plan", "Back")
		value, _ = b.field("spec.quotaGiB")
		assert.Equal(s, "5", value)
		assert.Empty(s, s.airlift("get", "etcd", "-o", "name"), "a plan changes nothing")
		assert.Contains(s, b.apply(), "instance x vm-")
		assert.Len(s, s.clusterStatus().Instances, 3)

		b.follow("etcd clusters", "New cluster").fill("metadata.name", "kv").press("Show the plan")
		assert.Contains(s, b.text(), "Name: is taken", "a new one must not overwrite its namesake")
		value, _ = b.open("/r/etcd/new?spec.rootPassword=planted").field("spec.rootPassword")
		assert.Empty(s, value)
	})
}

func TestStaleEditIsCaught(t *testing.T) {
	runWithCluster(t, 3, func(s *site) {
		password := s.rootPassword()
		b := s.logIn(s.adminToken()).follow("kv", "Edit").fill("spec.quotaGiB", "3").press("Show the plan")
		s.Apply("%s", strings.Replace(cluster, "name: kv", "name: kv, description: theirs", 1))
		assert.Contains(s, b.press("Apply").text(), "local has changed it since you opened this form")
		value, _ := b.field("spec.quotaGiB")
		assert.Equal(s, "3", value)
		assert.Contains(s, s.airlift("get", "etcd/kv", "-o", "yaml"), "quotaGiB: 2")

		assert.Contains(s, b.press("Show the plan against the current version").text(), `- metadata.description "theirs"`)
		b.press("Apply")
		assert.Contains(s, s.airlift("get", "etcd/kv", "-o", "yaml"), "quotaGiB: 3")
		assert.Equal(s, password, s.rootPassword())
	})
}

func TestEachActionOnACluster(t *testing.T) {
	runWithCluster(t, 6, func(s *site) {
		b := s.logIn(s.adminToken()).follow("kv")
		operate := func(title string) {
			s.Helper()
			require.Contains(s, b.press(title).outcome(), "The request is done")
		}
		assert.Contains(s, b.follow("Grow").apply(), "instance e vm-")
		assert.Len(s, s.clusterStatus().Instances, 5)
		_, notes := b.follow("Shrink").fill("remove", "a").press("Show the plan").field("remove")
		assert.Contains(s, notes, "choose two")
		b.fill("remove", "a", "d").apply()
		assert.Equal(s, "b", s.clusterStatus().Instances[0].ID)

		b.follow("Upgrade").fill("spec.etcdVersion", "3.7.4").apply()
		assert.Equal(s, "3.7.4", s.clusterStatus().Instances[2].Version)
		b.follow("Addons").fill("spec.addons", "node_exporter@1.12.1").apply()
		assert.Len(s, s.clusterStatus().Addons, 1)
		b.follow("Addons").fill("spec.addons").apply()
		assert.Empty(s, s.clusterStatus().Addons)

		b.follow("Replace").fill("machineId", s.Get(sim.Ref{Segment: "machine", Name: "vm-6"}).Metadata.ID)
		operate("Replace a member")
		assert.Equal(s, "vm-6", s.clusterStatus().Instances[2].Machine)
		b.follow("Rebuild")
		operate("Rebuild a member")
		for _, title := range []string{
			"Restart members", "Save a snapshot", "Rotate the CA", "Pause", "Resume", "Finish the CA's rotation",
		} {
			b.open("/r" + s.Path(kv())).follow(title)
			operate(title)
		}

		b.follow("Snapshots", "Export").press("Export a snapshot")
		assert.Contains(s, b.response.Header().Get("Content-Disposition"), "attachment; filename=kv-")
		assert.NotZero(s, b.response.Body.Len())
		b.open("/r"+s.Path(kv())).follow("Restore").fill("snapshot", "member:b").fill("confirm", "kv")
		s.Do(func() { s.etcd.ExpectRestore(s.etcd.Summary().Writes) })
		operate("Restore")
		s.Do(s.etcd.EndRestore)

		s.On("vm-2", func(m *sim.Machine) { m.Cut(10 * time.Minute) })
		assert.Contains(s, b.follow("vm-3", "Drain").press("Drain").outcome(), "The request has failed")
		time.Sleep(10 * time.Minute)

		assert.Contains(s, b.follow("kv", "Show secrets").press("Show secrets").text(), s.rootPassword())
		assert.Regexp(s, `"name":"admin".*"action":"readSecrets".*"kind":"Etcd"`, s.airlift("audit"))

		b.open("/r" + s.Path(kv()) + "/do/delete?confirm=kv").press("Delete")
		assert.Contains(s, b.text(), "that is not the name")
		s.AwaitReconciled(kv())
		s.allowWipes()
		b.fill("confirm", "kv").press("Delete")
		s.Await("the cluster is gone", func() bool { return s.airlift("get", "etcd", "-o", "name") == "" })
	})
}

func TestEachActionOnAVpnUserAndAMachine(t *testing.T) {
	run(t, 2, func(s *site) {
		s.Apply(vpnServer)
		laptop := sim.Ref{Segment: "open-vpn-user", Name: "laptop"}
		b := s.logIn(s.adminToken()).follow("VPN servers", "gate", "Add a user")
		b.fill("metadata.name", "laptop").apply()
		s.AwaitReconciled(laptop)
		page := "/r" + s.Path(laptop)
		b.open(page).follow("Download the profile").press("Download the profile")
		assert.Equal(s, s.airlift("vpn", "profile", "laptop"), b.response.Body.String())
		assert.Contains(s, b.open(page).follow("Make a link").press("Make a link").text(), "https://203.0.113.10")
		for _, step := range [][2]string{{"Disable", "Access disabled"}, {"Enable", "Access active"}} {
			b.open(page).follow(step[0]).apply()
			s.AwaitReconciled(laptop)
			assert.Contains(s, b.open(page).text(), step[1])
		}
		b.follow("Delete").press("Delete")
		s.Await("the user is gone", func() bool { return b.open(page).response.Code == http.StatusNotFound })

		assert.Regexp(s, `Claimed by .* gate VPN server`, b.follow("Machines", "vm-1").text())
		assert.Contains(s, b.follow("Machines", "vm-2", "Check").press("Check").text(), "Etcd fit")
		assert.Contains(s, b.follow("Done", "Drain").press("Drain").text(), "(drained)")
		s.AwaitReconciled(sim.Ref{Segment: "machine", Name: "vm-2"})
		assert.NotContains(s, b.follow("Undrain").press("Undrain").text(), "(drained)")
	})
}
