package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/api"
)

// send is call for a body of unknown length.
func (f fixture) send(method, path string, body io.Reader) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(f.Context(), method, api.Prefix+path, body)
	request.Header.Set("Authorization", "Bearer "+f.token)
	recorder := httptest.NewRecorder()
	f.handler.ServeHTTP(recorder, request)
	return recorder
}

func folders(prefix string, count int) string {
	var items []string
	for i := range count {
		item := `{"kind": "Folder", "metadata": {"name": "%s%d", "description": "%s"}}`
		items = append(items, fmt.Sprintf(item, prefix, i, strings.Repeat(`[{,\"\\`, 550)))
	}
	return `{"resources": [` + strings.Join(items, ",") + `]}`
}

func TestOversizedBodiesAreRefused(t *testing.T) {
	f := newFixture(t)
	thousand := "[" + strings.Repeat("0,", 999) + "0],"
	transaction := `{"kind": "Transaction", "spec": {"folders": [` + strings.Repeat("{},", 3000) + `{}]}}`
	for want, body := range map[string]string{
		"holds 5000 resources at most": `{"resources": [` + strings.Repeat("0,", 1<<20),
		"nest more than 10000 deep":    strings.Repeat("[", 1<<20),
		"a value is too long":          `{"resources": "` + strings.Repeat("x", 1<<20),
		"more than 2000000 values":     "[" + strings.Repeat(thousand, 2001),
		"more than 250000 mappings":    "[" + strings.Repeat(strings.ReplaceAll(thousand, "0", "{}"), 251),
		"larger than 16 MiB":           strings.Repeat(" ", 16<<20+1),
		"at least 6004 resources":      `{"resources": [` + transaction + "," + transaction + "]}",
	} {
		got := f.send("POST", "/apply", io.MultiReader(strings.NewReader(body)))
		assert.Equal(t, http.StatusBadRequest, got.Code, want)
		assert.Contains(t, got.Body.String(), want)
	}
	for _, path := range []string{"/etcd/x/restore", "/machine/x/check"} {
		assert.Contains(t, f.call("POST", path, strings.Repeat(" ", 1<<20)).text("errorMessage"), "larger than 64 KiB")
	}
}

func TestRefusalComesBeforeTheEndOfTheBody(t *testing.T) {
	listener := httptest.NewServer(newFixture(t).handler)
	defer listener.Close()
	endless, sender := io.Pipe()
	defer sender.Close()
	body := io.MultiReader(strings.NewReader(`{"resources": [`+strings.Repeat("0,", 40_000)), endless)
	request, err := http.NewRequestWithContext(t.Context(), "POST", listener.URL+api.Prefix+"/apply", body)
	require.NoError(t, err)
	response, err := listener.Client().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(text), "holds 5000 resources at most")
}

func TestStalledUploadsOfOneUserDelayNoOther(t *testing.T) {
	admin := newFixture(t)
	slow := admin.as("slow", teamRule)
	other := admin.as("other", `{"action": "*", "resources": "*"}`)
	other.handler = slow.handler
	const uploads = 40
	statuses := make(chan int)
	var senders []*io.PipeWriter
	for i := range uploads {
		body, sender := io.Pipe()
		senders = append(senders, sender)
		go func() { statuses <- slow.send("POST", "/apply", body).Code }()
		// The first gets the user's turn, the next ones wait for it, and the last ones are still small.
		size := 64<<10 + 1
		if i == 0 {
			size *= 2
		} else if i > uploads/2 {
			size = 1
		}
		_, err := io.WriteString(sender, strings.Repeat(" ", size))
		require.NoError(t, err)
	}

	assert.Equal(t, http.StatusOK, other.call("POST", "/apply", folders("small", 1)).status)
	assert.Equal(t, http.StatusOK, other.call("POST", "/apply", folders("large", 100)).status)

	for _, sender := range senders {
		require.NoError(t, sender.Close())
	}
	for range uploads {
		assert.Equal(t, http.StatusBadRequest, <-statuses)
	}
}

func TestLabelSelectorHoldsAcrossPages(t *testing.T) {
	f := newFixture(t)
	f.mustApply(`
- {kind: Folder, metadata: {name: b, labels: {rack: b}}}
- {kind: Folder, metadata: {name: c, labels: {rack: c}}}
- {kind: Folder, metadata: {name: a, labels: {rack: a}}}`)
	const list = "/folder/get-by-labels?"
	others := f.call("GET", list+"labelSelector="+url.QueryEscape("rack!=a"), "")
	assert.ElementsMatch(t, []any{"default", "b", "c"}, others.names())

	first := f.call("GET", list+"maxPageSize=1&labelSelector="+url.QueryEscape("rack in (b,c)"), "")
	second := f.call("GET", fmt.Sprint(list, "enumeratorId=", first.body["pagination"].(object)["enumeratorId"]), "")
	assert.ElementsMatch(t, []any{"b", "c"}, append(first.names(), second.names()...))

	for _, query := range []string{"labelSelector=rack+in+a", "labelSelector=rack%zz"} {
		assert.Equal(t, http.StatusBadRequest, f.call("GET", list+query, "").status, query)
	}
}

func TestKindsOfKvindoAreNotOffered(t *testing.T) {
	f := newFixture(t)
	for _, got := range []reply{
		f.call("PUT", "/s3-bucket", "{}"),
		f.call("DELETE", "/s3-bucket/x", ""),
		f.call("GET", "/s3-bucket/get-by-labels", ""),
		f.call("POST", "/apply", `{"resources": [{"kind": "S3Bucket"}]}`),
		f.call("PUT", "/transaction", `{"spec": {"s3Buckets": [{}]}}`),
	} {
		assert.Equal(t, "BadData", got.body["errorCode"])
		assert.Contains(t, got.text("errorMessage"), "S3Bucket is not offered by Airlift; the kinds are Folder, ")
	}
	assert.Equal(t, http.StatusNotFound, f.call("GET", "/nonsense/x", "").status)
}
