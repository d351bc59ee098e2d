package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHardenedHosts(t *testing.T) {
	const (
		ours = "fapolicyd allow perm=any all : dir=/opt/airlift/\nfapolicyd allow  perm=any dir=/opt/airlift/ : all\n" +
			"fapolicyd allow perm=any all : dir=/etc/airlift-\n"
		denial = "fapolicyd deny_audit perm=any pattern=ld_so : all\n"
		free   = "context unconfined_u:unconfined_r:unconfined_t:s0\n"
	)
	for facts, want := range map[string]string{
		"oldsystemd 219":                                "the host has systemd 219",
		"home /tmp/opt/airlift":                         "use a bind mount",
		"home /srv/opt/airlift":                         "",
		"closed /srv/opt\nclosed /srv":                  "chmod o+x /srv/opt /srv",
		free + "label system_u:object_r:bin_t:s0":       "",
		free + "label system_u:object_r:var_t:s0":       `semanage fcontext -a -t bin_t "/opt/airlift/layers/`,
		"context staff_u:staff_r:staff_t:s0":            "semanage login -a -s unconfined_u ops",
		denial:                                          "'allow perm=any all : dir=/opt/airlift/', ",
		denial + ours:                                   "15-airlift.rules",
		ours + denial:                                   "",
		"fapolicyd permissive = 1\n" + denial:           "",
		"fapolicyd permissive = 0\n" + denial:           "fapolicyd would block",
		"home /srv/airlift\n" + ours + denial:           "dir=/srv/airlift/",
		"nosudo sudo: sorry, you must have a tty":       "Defaults:ops !requiretty",
		"nosudo interactive authentication is required": "for a password",
	} {
		err := parseRawFacts(facts).check("ops", Facts{}, Needs{Services: true})
		if want == "" {
			assert.NoError(t, err, facts)
		} else {
			assert.ErrorContains(t, err, want, facts)
			assert.ErrorIs(t, err, ErrNeedsOperator, facts)
		}
	}
	assert.NoError(t, parseRawFacts("oldsystemd 219\n"+denial).check("ops", Facts{}, Needs{}))
}
