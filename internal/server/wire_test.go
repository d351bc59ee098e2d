package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Existing clients fail on an extra key, so these tests compare whole bodies.

const upperID = "01JZ00000000000000000000A1"

type object = map[string]any

func folder(description string) string {
	return `{"metadata": {"id": "` + upperID + `", "name": "f", "description": "` + description + `"}, "spec": {}}`
}

func (f fixture) settle(state resource.State, message string) {
	require.NoError(f,
		f.Store.Write(f.Context(), func(tx *store.Tx) error { return tx.AdvanceRequests(upperID, state, message) }))
}

func TestRequestLife(t *testing.T) {
	f := newFixture(t)
	put := f.call("PUT", "/folder", folder(""), "Content-Type: application/json-patch+json")
	request := put.text("requestId")
	assert.Equal(t, object{"requestId": request, "resourceId": upperID}, put.body)
	assert.Equal(t, put.body, f.call("PUT", "/folder", folder("")).body, "a repeated PUT is harmless")

	poll := func(id string) reply { return f.call("GET", "/folder/request/"+id, "") }
	assert.Equal(t, object{"succeeded": false, "scheduledResourceId": upperID}, poll(request).body)
	f.settle(resource.Reconciled, "")
	assert.Equal(t, object{"succeeded": true, "scheduledResourceId": upperID}, poll(request).body)

	request = f.call("PUT", "/folder", folder("changed")).text("requestId")
	f.settle(resource.UnableToReconcile, "why")
	assert.Equal(t, http.StatusUnprocessableEntity, poll(request).status)
	assert.Equal(t,
		object{"succeeded": false, "scheduledResourceId": upperID, "errorCode": "UnableToReconcile", "errorMessage": "why"},
		poll(request).body)
	assert.Subset(t, poll("nope").body, object{"succeeded": false, "scheduledResourceId": "", "errorCode": "NotFound"})
}

func TestValuesComeBackAsSent(t *testing.T) {
	f := newFixture(t)
	subnet := strings.ToUpper(f.one("VpcSubnet", "app").Key())
	require.Equal(t, http.StatusOK, f.call("PUT", "/etcd", `{"metadata": {"id": "`+upperID+`", "name": "{{ 7*7 }}\n"},
		"spec": {"etcdVersion": "3.6", "rootPassword": "secret", "volumeSizeGiB": 0, "createPublicIpv4": false,
		"instances": [{"id": "`+upperID+`", "vpcSubnetId": "`+subnet+`"}]}, "status": {"state": "ignored", `+
		`"pricing": {}}}`).status)

	got := f.call("GET", "/etcd/"+strings.ToLower(upperID), "")
	require.Len(t, got.body, 1)
	r := got.body["resource"].(object)
	assert.Subset(t, r, object{"apiVersion": "v1", "kind": "Etcd"})
	assert.Subset(t, r["metadata"], object{
		"id": upperID, "name": "{{ 7*7 }}\n", "folderId": resource.DefaultFolderID, "generation": 1.0,
	})
	assert.Equal(t, object{
		"backup":           object{"interval": "24h", "keep": 7.0},
		"clientAuth":       "password",
		"dataDir":          "/var/lib/airlift-etcd/data",
		"quotaGiB":         2.0,
		"tier":             "standard",
		"etcdVersion":      "3.6",
		"rootPassword":     "secret",
		"volumeSizeGiB":    0.0,
		"createPublicIpv4": false,
		"instances":        []any{object{"id": upperID, "vpcSubnetId": subnet}},
	}, r["spec"])
	assert.Subset(t, r["status"], object{"state": "Scheduled", "createdByUser": object{"id": "", "name": "local"}})
}

func TestErrorCodes(t *testing.T) {
	f := newFixture(t)
	vpc := f.one("Vpc", "site").Key()
	for _, c := range []struct {
		method, path, body string
		status             int
		code, message      string
	}{
		{"GET", "/folder/" + upperID, "", 422, "NotFound", "no Folder has the id"},
		{"GET", "/folder/" + vpc, "", 422, "NotFound", ""},
		{"DELETE", "/folder/" + vpc, "", 404, "NotFound", ""},
		{"PUT", "/folder", `{"metadata": {"name": "f"}}`, 400, "MissingIdField", ""},
		{"PUT", "/folder", `{"metadata": {"id": "` + upperID + `"}}`, 400, "MissingNameField", ""},
		{"PUT", "/folder", `{"kind": "Vpc"}`, 400, "BadData", "takes a Folder, not a Vpc"},
		{"PUT", "/folder", `{"metadata": `, 400, "BadData", "not valid JSON"},
		{"PUT", "/folder", folder("") + "{}", 400, "BadData", "more than one JSON value"},
		{"PUT", "/folder", folder(strings.Repeat("x", 16<<20)), 400, "BadData", "larger than 16 MiB"},
		{"PUT", "/etcd", `{"spec": {"instance": []}}`, 400, "BadData", `spec: unknown field "instance"`},
		{"PUT", "/etcd", `{"spec": {"volumeSizeGiB": "9"}}`, 400, "BadData",
			"spec.volumeSizeGiB: expected a whole number, got string"},
		{"GET", "/folder/get-by-labels?maxPageSize=101", "", 400, "PageSizeTooBig", ""},
		{"GET", "/folder/get-by-labels?enumeratorId=x", "", 422, "EnumeratorNotFound", ""},
		{"GET", "/vm/get-by-labels", "", 404, "BadData", "there is no route"},
	} {
		r := f.call(c.method, c.path, c.body)
		assert.Equal(t, c.status, r.status, c.path)
		assert.Len(t, r.body, 2)
		assert.Equal(t, c.code, r.text("errorCode"))
		assert.Contains(t, r.text("errorMessage"), c.message)
	}
}

func TestIfMatch(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, http.StatusPreconditionFailed, f.call("PUT", "/folder", folder(""), "If-Match: 1").status)
	f.call("PUT", "/folder", folder(""))
	match := "If-Match: " + f.call("GET", "/folder/"+upperID, "").header.Get("ETag")
	assert.Equal(t, http.StatusOK, f.call("PUT", "/folder", folder("second"), match).status)
	assert.Equal(t, http.StatusPreconditionFailed, f.call("PUT", "/folder", folder("late"), match).status)
	assert.Equal(t, http.StatusPreconditionFailed, f.call("DELETE", "/folder/"+upperID, "", match).status)
	assert.Equal(t, "second", f.one("Folder", "f").Metadata.Description)
}

func TestListsAndPages(t *testing.T) {
	f := newFixture(t)
	var documents strings.Builder
	for i := range 210 {
		fmt.Fprintf(&documents, "- {kind: Folder, metadata: {name: f%d, labels: {env: %s}}}\n",
			i, []string{"test.1", "test-2", "prod"}[i%3])
	}
	f.mustApply(documents.String())
	list := func(query string) reply { return f.call("GET", "/folder/get-by-labels?"+query, "") }

	assert.Len(t, list("").body["resources"], 211)
	assert.Len(t, list("labels%5Benv%5D=test.*").body["resources"], 70)
	assert.Len(t, list("label.env=prod").body["resources"], 70)
	assert.Equal(t, object{"resources": []any{}, "pagination": object{"enumeratorId": nil}}, list("name=none").body)

	seen := map[any]bool{}
	pages := 0
	for query := "labels%5Benv%5D=test*"; pages < 10; {
		page := list("maxPageSize=70&" + query).body
		pages++
		for _, r := range page["resources"].([]any) {
			seen[r.(object)["metadata"].(object)["name"]] = true
		}
		next, more := page["pagination"].(object)["enumeratorId"].(string)
		query = "enumeratorId=" + next
		if !more {
			break
		}
	}
	assert.Len(t, seen, 140)
	assert.Equal(t, 2, pages)
}

func TestTCPNeedsAToken(t *testing.T) {
	local := newFixture(t)
	remote := fixture{T: t, Server: local.Server, handler: local.Remote()}
	local.mustApply("{kind: UserToken, metadata: {name: ci}, spec: {userId: admin}}")
	path := "/user-token/" + local.one("UserToken", "ci").Key()
	issue := func() string {
		issued := local.call("POST", path+"/issue", "").resource()
		return "Authorization: Bearer " + issued["status"].(object)["token"].(string)
	}
	replaced := issue()
	current := issue()
	assert.NotContains(t, local.call("GET", path, "").body["resource"].(object)["status"], "token")

	for _, header := range []string{"X-None: 1", "Authorization: Bearer ", "Authorization: Bearer wrong", replaced} {
		for _, route := range [][2]string{
			{"GET", path}, {"POST", path + "/issue"}, {"POST", "/apply"}, {"GET", "/events"}, {"GET", "/nothing"},
		} {
			assert.Equal(t, http.StatusUnauthorized, remote.call(route[0], route[1], "", header).status, route)
		}
	}
	assert.Subset(t, remote.call("GET", "/folder/request/x", "").body, object{
		"succeeded": false, "scheduledResourceId": "", "errorCode": "Unauthorized",
	})

	assert.Equal(t, http.StatusOK, remote.call("PUT", "/folder", folder(""), current).status)
	assert.Equal(t, resource.Actor{ID: iam.AdminUserID, Name: "admin"}, local.one("Folder", "f").Status.CreatedByUser)
	local.call("DELETE", path, "")
	assert.Equal(t, http.StatusUnauthorized, remote.call("GET", path, "", current).status)
}
