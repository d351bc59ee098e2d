package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func lockedKey(name, private, passphrase string) string {
	const key = "{kind: SshPrivateKey, metadata: {name: %s}, spec: {privateKey: %q, passphrase: %q}}"
	return fmt.Sprintf(key, name, private, passphrase)
}

func TestKeysAreOpenedOutsideTheWriteLock(t *testing.T) {
	f := newFixture(t)
	private, public := newKeyPair(t, "right")
	submission := func() admission.Submission {
		resources, err := manifest.Read(kinds.All().Kinds(), "test", strings.NewReader(lockedKey("locked", private, "right")))
		require.NoError(t, err)
		return admission.Submission{Resources: resources, User: resource.LocalActor()}
	}
	f.write(func(tx *store.Tx) error {
		_, err := f.Admission.SubmitIn(tx, submission())
		require.ErrorContains(t, err, "submit it again", "a transaction opens no key itself")

		prepared, err := f.Admission.Prepare(t.Context(), submission())
		require.NoError(t, err, "it needs no write lock, which is held here")
		_, err = f.Admission.SubmitIn(tx, prepared)
		return err
	})
	assert.Equal(t, public, resource.StatusOf[machine.KeyStatus](f.one("SshPrivateKey", "locked")).PublicKey)

	// The passphrase that an update leaves out is the stored one.
	private, public = newKeyPair(t, "right")
	f.mustApply(lockedKey("locked", private, ""))
	assert.Equal(t, public, resource.StatusOf[machine.KeyStatus](f.one("SshPrivateKey", "locked")).PublicKey)

	problems := f.refusal("[" + lockedKey("a", private, "wrong") + "," + lockedKey("b", private, "other") + "]")
	assert.Contains(t, problems, `"a": spec.privateKey: does not open with that passphrase`)
	assert.Contains(t, problems, `"b": spec.privateKey: was not tried`)
}

func readVpcsWhen(when string) string {
	return fmt.Sprintf(`{"action": "read", "resources": "Vpc", "when": %q}`, when)
}

// nested repeats a step, in which %[1]d is the number of its variable and %[2]d that of the next one.
func nested(first, step string) string {
	const depth = 40
	text := "let v0 = " + first + "; "
	for i := range depth {
		text += fmt.Sprintf(step, i, i+1)
	}
	return text + fmt.Sprintf("v%[1]d == v%[1]d", depth)
}

func TestCostlyConditionIsRefusedAndAStoredOneGrantsNothing(t *testing.T) {
	admin := newFixture(t)
	cheap := readVpcsWhen(`let n = name; let all = [n, kind]; n matches '^s.t' && n not matches 'x' && 'Vpc' in all`)
	user := admin.as("user", cheap)
	for name, when := range map[string]string{
		"nested lists":    nested("name", "let v%[2]d = [v%[1]d, v%[1]d]; "),
		"lists handed on": nested("name", "let w%[1]d = [v%[1]d, v%[1]d]; let v%[2]d = w%[1]d; "),
		"a long pattern":  "name matches '" + strings.Repeat("(x?){1000}", 10) + "'",
	} {
		content := `{"rules": [` + readVpcsWhen(when) + "," + cheap + `]}`
		problem := admin.refusal(fmt.Sprintf("{kind: AccessPolicy, metadata: {name: p}, spec: {content: %q}}", content))
		require.Contains(t, problem, "rules[0].when: takes too much work", name)

		stored := admin.one("AccessPolicy", "user")
		stored.Spec = &iam.PolicySpec{Content: content}
		admin.write(func(tx *store.Tx) error { return tx.Put(stored, resource.LocalActor()) })
		assert.Equal(t, []any{"site"}, user.call("GET", "/vpc/get-by-labels", "").names(), name)
	}
}

func TestConditionThatGrowsAsItRunsGrantsNothing(t *testing.T) {
	admin := newFixture(t)
	for i, when := range []string{
		"let r = 1..100000; r[0] == 1",
		"let a = '" + strings.Repeat("x", 3000) + "'; a + a + a != ''",
		"'" + strings.Repeat("x", 3000) + "' matches '(x?){1000}'",
	} {
		user := admin.as(fmt.Sprint("u", i), readVpcsWhen(when))
		assert.Empty(t, user.call("GET", "/vpc/get-by-labels", "").names(), i)
	}
}

func TestRequestOverTheBudgetFailsAsAWhole(t *testing.T) {
	admin := newFixture(t)
	// Each run is charged most of what one may take, and ends at once.
	costly := "name == 'none' && (let r = 1..2; [" +
		strings.Repeat("r, ", 200) + "] == [])"
	rule := fmt.Sprintf(`{"action": "*", "resources": "Vpc", "when": %q},`, costly)
	user := admin.as("user", strings.Repeat(rule, 20)+`{"action": "*", "resources": ["Vpc", "Folder"]}`)
	require.Len(t, user.call("GET", "/vpc/get-by-labels", "").names(), 2)

	vpcs := ""
	for i := range 10 {
		vpcs += fmt.Sprintf("- {kind: Vpc, metadata: {name: v%d}, spec: {ipv4Cidr: 10.0.0.0/8}}\n", i)
	}
	const problem = "your policies take too much work"
	assert.Contains(t, user.forbidden(vpcs), problem)
	assert.Empty(t, admin.named("Vpc", "v0"))

	admin.mustApply(vpcs)
	list := user.call("GET", "/vpc/get-by-labels", "")
	assert.Equal(t, http.StatusForbidden, list.status)
	assert.Contains(t, list.text("errorMessage"), problem)
	assert.Nil(t, list.body["resources"])
}
