package daemon_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	bodySize = 16_000_000
	// maxPeak is in MB.
	maxPeak = 300
)

// flood is a request that a token with no rights sends many times at once.
type flood struct {
	name, method, path, body string
	// few says that the test sends only one for each user, unless AIRLIFT_FULL_FLOOD is set. More would wait for their
	// turn, and add little but minutes.
	few bool
}

func list(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

func floods() []flood {
	apply := func(name, items string, few bool) flood {
		return flood{name, "POST", "/apply", `{"resources":[` + items + `]}`, few}
	}
	zeros := list("0", bodySize/2)
	var labels []string
	for i := range 64 {
		labels = append(labels, fmt.Sprintf(`"%d":""`, i))
	}
	labelled := `{"kind":"Etcd","metadata":{"labels":{%[1]s}},"spec":{"machineSelector":{%[1]s},"extraSans":[%[2]s]}}`
	described := `{"metadata":{"description":"` + strings.Repeat("x", 3100) + `"}}`
	children := `{"kind":"Transaction","spec":{"folders":[` + list("{}", 4999) + `]}}`
	return []flood{
		apply("zeros", zeros, false),
		apply("deep", strings.Repeat("[", bodySize), true),
		apply("one text", `"`+strings.Repeat("x", bodySize)+`"`, true),
		apply("small, with many children", children, false),
		apply("small, with many texts", list(`{"kind":"Etcd","spec":{"extraSans":[`+list(`""`, 1000)+`]}}`, 20), false),
		{"plan", "POST", "/plan", `{"resources":[` + zeros + `]}`, true},
		{"put", "PUT", "/transaction", `{"spec":{"folders":[` + zeros + `]}}`, true},
		{"operation", "POST", "/etcd/x/restore", "[" + zeros + "]", true},
		{"action", "POST", "/machine/x/check", "[" + zeros + "]", true},
		{"YAML", "POST", "/apply", "a: &a x\nb:\n" + strings.Repeat("- *a\n", bodySize/5), true},
		apply("many transactions", list(children, 49), true),
		apply("many values", list(fmt.Sprintf(labelled, strings.Join(labels, ","), list(`"abcde"`, 260)), 5000), true),
		apply("one transaction", `{"kind":"Transaction","spec":{"folders":[`+list(described, 4999)+`]}}`, true),
	}
}

func testMemory(t *testing.T, p program) {
	d := p.start(t, stateDir(t))
	var tokens []string
	for _, user := range []string{"a", "b", "c", "d"} {
		d.run("{kind: User, metadata: {name: "+user+"}}", "apply", "-f", "-")
		tokens = append(tokens, d.run("", "token", "create", user, "--user", user))
	}
	for _, f := range floods() {
		count := 64
		if f.few && os.Getenv("AIRLIFT_FULL_FLOOD") == "" {
			count = len(tokens)
		}
		var requests sync.WaitGroup
		for i := range count {
			requests.Go(func() {
				status, reply, err := d.request(tokens[i%len(tokens)], f.method, "/api/v1"+f.path, strings.NewReader(f.body))
				assert.NoError(t, err, f.name)
				assert.Contains(t, []int{http.StatusBadRequest, http.StatusForbidden}, status, "%s: %.200s", f.name, reply)
			})
		}
		requests.Wait()
		peak := d.takePeakMemory()
		t.Logf("%d times %s: %d MB", count, f.name, peak)
		assert.Less(t, peak, maxPeak, f.name)
	}

	// The largest that is valid is still taken.
	var folders []string
	for i := range 5000 {
		folder := `{"kind":"Folder","metadata":{"name":"%d","description":"%s"}}`
		folders = append(folders, fmt.Sprintf(folder, i, strings.Repeat("x", 3200)))
	}
	assert.Equal(t, 5000, strings.Count(d.run(strings.Join(folders, "\n"), "apply", "-f", "-"), "created"))
}

// takePeakMemory returns the most MB that the daemon has had resident since the last call.
func (d *process) takePeakMemory() int {
	proc := fmt.Sprintf("/proc/%d/", d.cmd.Process.Pid)
	status, err := os.ReadFile(proc + "status")
	require.NoError(d, err)
	kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	require.NoError(d, err)
	_ = os.WriteFile(proc+"clear_refs", []byte("5"), 0o600) // where it cannot be reset, the peak only reads higher
	return kib * 1024 / 1_000_000
}
