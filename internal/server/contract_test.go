package server_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting/command"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// validator checks values against one schema of a document that the daemon serves.
func (f fixture) validator(document object, root any) *jsonschema.Resolved {
	text, err := json.Marshal(object{"$defs": document["components"].(object)["schemas"], "allOf": []any{root}})
	require.NoError(f, err)
	return f.resolve([]byte(strings.ReplaceAll(string(text), "#/components/schemas/", "#/$defs/")))
}

func (f fixture) resolve(text []byte) *jsonschema.Resolved {
	var s jsonschema.Schema
	require.NoError(f, json.Unmarshal(text, &s))
	resolved, err := s.Resolve(nil)
	require.NoError(f, err)
	return resolved
}

// Terraform fails unless each value that it sent comes back unchanged, and at an update it sends back all that it read.
func TestWhatTerraformSendsComesBack(t *testing.T) {
	f := newFixture(t)
	f.runtime.Hosting.Command = command.Command{Run: command.Shell("false")} // it is never run
	document := f.call("GET", "/openapi.json", "").body
	ids := strings.NewReplacer("#", "01jz00000000000000000000")
	for _, c := range [][3]string{
		{"folder", "#a1", `{}`},
		{"vpc", "#a2", `{"ipv4Cidr": "10.9.0.0/16", "hostingProviderId": "#zz", "securityGroupIds": ["b", "a"], ` +
			`"externallyManaged": false, "natFloatingIpId": "#zy"}`},
		{"vpc-subnet", "#a3", `{"vpcId": "#a2", "ipv4Cidr": "10.9.1.0/24"}`},
		{"floating-ip", "#a4", `{"hostingProviderId": "#zz"}`},
		{"etcd", "#a5", `{"vmOfferId": "small", "volumeOfferId": "ssd", "volumeSizeGiB": 10, ` +
			`"createPublicIpv4": false, "rootPassword": "p", "instances": [{"id": "#E0", "vpcSubnetId": "#a3"}]}`},
		{"open-vpn", "#a6", `{"vpcSubnetId": "#a3", "floatingIpId": "#a4"}`},
		{"open-vpn-user-settings", "#a7",
			`{"allowedIpV4Cidrs": ["10.9.1.0/24", "10.0.0.0/8"], "deniedDomains": ["B.example", "a.example"]}`},
		{"open-vpn-user", "#a8", `{"openVpnId": "#A6", "openVpnSettingsIds": ["#a7"]}`},
		{"access-policy", "#a9", `{"content": "{\"rules\":[{\"action\":\"read\",\"resources\":[\"*\"]}]}"}`},
		{"user", "#b1", `{"email": "ops@example.com", "accessPolicyIds": ["#a9"]}`},
		{"user-token", "#b2", `{"userId": "#b1", "sendToEmail": false}`},
		{"transaction", "#b3", `{"deleteResourcesOnTransactionDelete": false}`},
	} {
		segment := "/" + c[0]
		id := ids.Replace(c[1])
		sent := object{}
		require.NoError(t, json.Unmarshal([]byte(ids.Replace(c[2])), &sent))
		put := func(spec any, metadata object) reply {
			metadata["id"] = id
			metadata["name"] = "tf"
			body, err := json.Marshal(object{"metadata": metadata, "spec": spec})
			require.NoError(t, err)
			r := f.call("PUT", segment, string(body))
			require.Equal(t, http.StatusOK, r.status, r.body)
			return r
		}
		first := put(sent, object{})
		got := f.call("GET", segment+"/"+id, "")
		assert.Subset(t, got.resource()["spec"], sent, segment)
		assert.Equal(t, first.body,
			put(got.resource()["spec"], object{"description": "", "labels": object{}, "deleteProtection": false}).body, segment)

		route := document["paths"].(object)[api.Prefix+segment+"/{id}"].(object)["get"]
		described := route.(object)["responses"].(object)["200"]
		schema := f.validator(document, described.(object)["content"].(object)["application/json"].(object)["schema"])
		assert.NoError(t, schema.Validate(got.body))
		got.resource()["spec"].(object)["unknown"] = 1
		assert.Error(t, schema.Validate(got.body))
	}
	assert.NotContains(t, f.call("GET", "/vpc/"+f.one("Vpc", "site").Key(), "").resource()["spec"], "natFloatingIpId",
		`Terraform fails on an unset one that is ""`)
}

func TestWhatThePythonSDKAsks(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, http.StatusOK,
		f.call("PUT", "/vpc", `{"id": "`+upperID+`", "name": "flat", "labels": {"a": "b"}, "ipv4Cidr": "10.0.0.0/8"}`).status)
	assert.Equal(t, "10.0.0.0/8", f.one("Vpc", "flat").Spec.(*network.VpcSpec).IPv4CIDR)
	require.Equal(
		t,
		http.StatusOK,
		f.call(
			"PUT",
			"/transaction",
			`{"metadata": {"id": "01JZ00000000000000000000A2", "name": "t"}, "spec": {"vms": [], "sshKeys": null}}`,
		).status,
	)

	recorder := httptest.NewRecorder()
	f.handler.ServeHTTP(recorder,
		httptest.NewRequestWithContext(t.Context(), "GET", api.Prefix+"/internal/transaction-spec", nil))
	var arrays []string
	require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &arrays))
	assert.Subset(t, arrays, []string{
		"folders", "vpcs", "vpcSubnets", "floatingIps", "etcds", "openVpns", "openVpnUsers", "openVpnUserSettings",
		"sshPrivateKeys",
	})
}

func TestExamplesFitTheSchema(t *testing.T) {
	f := newFixture(t)
	text, err := json.Marshal(f.call("GET", "/schema.json", "").body)
	require.NoError(t, err)
	schema := f.resolve(text)
	paths, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			var value object
			require.NoError(t, yaml.Unmarshal([]byte(document), &value))
			assert.NoError(t, schema.Validate(value), path)
			value["metadata"].(object)["title"] = "typo"
			assert.Error(t, schema.Validate(value), path)
		}
	}
}

func TestEventsAreStreamedUntilTheTokenIsRevoked(t *testing.T) {
	admin := newFixture(t)
	reader := admin.as("reader", `{"action": "read", "resources": ["Vpc"]}`)
	id := admin.one("Vpc", "site").Key()
	tell := func(resourceID, message string) {
		admin.write(func(tx *store.Tx) error { return tx.AddEvents(resourceID, resource.Event{Message: message}) })
	}
	tell(id, "before")
	daemon := httptest.NewServer(reader.handler)
	defer daemon.Close()
	request, err := http.NewRequestWithContext(t.Context(), "GET",
		daemon.URL+api.Prefix+"/events?follow=true&after=now&resourceId="+id, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+reader.token)
	response, err := daemon.Client().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))

	tell(admin.one("Vpc", "other").Key(), "of another")
	tell(id, "two\nlines")
	var data []string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if text, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			data = append(data, text)
			admin.call("DELETE", "/user-token/"+admin.one("UserToken", "reader").Key(), "")
			tell(id, "too late")
		}
	}
	require.Len(t, data, 1)
	assert.Contains(t, data[0], `"message":"two\nlines"`)
}
