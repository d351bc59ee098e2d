package inventory

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/cli/clitest"
)

// read takes the text of the inventory "hosts", and then the names and texts of other files.
func read(text string, others ...string) (*Inventory, error) {
	return Read(filesOf(others...), "hosts", strings.NewReader(text))
}

func filesOf(namesAndTexts ...string) clitest.Files {
	files := clitest.Files{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		files[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1])}
	}
	return files
}

func namesOf(hosts []*Host) string {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return strings.Join(names, " ")
}

func sample(t *testing.T, path string) string {
	text, err := os.ReadFile("testdata/" + path)
	require.NoError(t, err)
	return string(text)
}

func TestRanges(t *testing.T) {
	for pattern, want := range map[string]string{
		"db[01:03].example.com": "db01.example.com db02.example.com db03.example.com",
		"db[8:10]":              "db8 db9 db10",
		"db[:1]":                "db0 db1",
		"db[1:6:2]":             "db1 db3 db5",
		"r[a:b]-[1:2]:2222":     "ra-1 ra-2 rb-1 rb-2",
		"[y:A]":                 "y z A",
		"10.20.1.[9:10]":        "10.20.1.9 10.20.1.10",
		"[2001:db8::1]:2222":    "2001:db8::1",
		"2001:db8::1":           "2001:db8::1",
	} {
		inv, err := read("[g]\n" + pattern + " a=b\n")
		require.NoError(t, err, pattern)
		assert.Equal(t, want, namesOf(inv.Hosts))
	}
}

// The expected values are those of ansible-inventory.
func TestPrecedence(t *testing.T) {
	inv, err := read(`
[child]
h inline=host files=host
[parent:children]
child
[a]
h
[b]
h
[first]
h
[child:vars]
depth=child
overAll=child
[parent:vars]
depth=parent
[a:vars]
name=a
[b:vars]
name=b
priority=b
[first:vars]
ansible_group_priority=0
priority=first
name=first
`,
		"group_vars/all.yml", "overAll: all\ninline: all\nsorted: all",
		"group_vars/parent/1.yml", "sorted: one\nlater: one",
		"group_vars/parent/2", "later: two",
		"group_vars/parent/3.yml~", "later: backup",
		"group_vars/parent.yml", "later: hidden by the directory",
		"group_vars/unused.yml", "not: [even YAML",
		"host_vars/h.json", `{"files": "host_vars"}`,
	)
	require.NoError(t, err)
	variables := inv.Hosts[0].Variables()
	for name, want := range map[string]string{
		"depth": "child", "overAll": "all", "name": "b", "priority": "b", "inline": "host", "files": "host_vars",
		"sorted": "one", "later": "two",
	} {
		assert.Equal(t, want, variables[name].Text, name)
	}
	assert.Equal(t, []string{"a", "b", "child", "first", "parent"}, inv.Hosts[0].Groups())
}

func TestLimit(t *testing.T) {
	inv, err := read(sample(t, "ini/hosts"))
	require.NoError(t, err)
	for limit, want := range map[string]string{
		"etcd": "db01 node1", "site,!db": "node1", "db:&etcd": "db01", "db0*,!db02": "db01 db03", "ungrouped": "gateway",
	} {
		hosts, err := inv.Limit(limit)
		require.NoError(t, err)
		assert.Equal(t, want, namesOf(hosts), limit)
	}
	_, err = inv.Limit("ectd")
	assert.ErrorContains(t, err, "the groups are all, db, etcd, site, ungrouped")
}

func TestErrorsNameTheCauseAndQuoteNoValue(t *testing.T) {
	bomb := "g0: &g0 {hosts: {h: }}\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("g%d: &g%[1]d {children: {a%[1]d: *g%d, b%[1]d: *g%[2]d}}\n", i, i-1)
	}
	for text, want := range map[string]string{
		"h ansible_password='hunter2":                    "line 1: a quote is not closed",
		"h ansible_password = hunter2":                   "line 1: word 2 is not NAME=VALUE",
		"[db]\nansible_password=hunter2":                 "line 2: a variable stands where a host's name belongs",
		"[db]\nh\n[db:vars]\nansible_password: hunter2=": "line 4: expected NAME=VALUE",
		"[db]\nh\n[bd:vars]\na=1":                        "line 3: the group bd has no section",
		"[my hosts]\nh":                                  "line 1: a section's header must be",
		"[db:var]":                                       "must end in :vars or :children",
		"h\u00a0a=1":                                     "no-break space",
		"[a:children]\nb\n[b:children]\na\n[c]\nh":       "among its own children",
		"db[01:3]":                                       "need as many digits",
		"db[3:1]":                                        "ends before it begins",
		"db[1-3]":                                        "a range of hosts must be like",
		"h[1:9999999999]":                                "more than 50000 hosts",
		"h[1:999]-[1:999]":                               "more than 50000 hosts",
		"# nothing\n":                                    "it lists no host",
		"all:\n  db1:\n":                                 "line 2: the group all may hold only hosts, vars and children",
		"all:\n  hosts:\n    db1\n    db2\n":             "needs a colon after each name",
		"all:\n  hosts:\n    h: {p: *hunter2}":           "no anchor has that name",
		"all:\n  hosts:\n    h: {password=hunter2}":      "line 3: expected a variable as NAME: VALUE",
		"all:\n\thosts:\n":                               "indented with a tab",
		"all: &a {children: {b: *a}}":                    "nested too deeply",
		"plugin: amazon.aws.aws_ec2":                     "dynamic inventory",
		"#!/usr/bin/env python3":                         "dynamic inventory",
		"$ANSIBLE_VAULT;1.1;AES256\n6162":                "encrypted by Ansible Vault",
		bomb:                                             "aliases make it too large",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
