package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/etcd"
)

func TestRulesOfTuningAndPlacement(t *testing.T) {
	f := newFixture(t)
	for options, problem := range map[string]string{
		"tuning: {heartbeatInterval: 1ms}":   "spec.tuning.heartbeatInterval",
		"tuning: {heartbeatInterval: 500ms}": "must be at least 5 times the heartbeatInterval of 500ms",
		"tuning: {electionTimeout: '1000'}":  `"1000" is not a time of up to 50s, such as 2500ms`,
		"tuning: {historyRetention: 5s}":     "spec.tuning.historyRetention",
		"tuning: {maxRequestKiB: 20000}":     "20000 is not from 1 to 10240",
		"autoReplaceAfter: 5s":               `"5s" is not a time of at least 30s`,
		"autoReplaceAfter: soon":             "spec.autoReplaceAfter",
	} {
		assert.Contains(t, f.refusal(cluster(instances("a")+", "+options)), problem)
	}
	conflict := "machineSelector: {rack: a}, instances: [{id: a, vpcSubnetId: app, machineSelector: {rack: b}}]"
	assert.Contains(t, f.refusal(cluster(conflict)), "no Machine can match both")
}

func TestPutKeepsTheTuningAndPlacementThatItLeavesOut(t *testing.T) {
	f := newFixture(t)
	f.mustApply(cluster("instances: [{id: a, vpcSubnetId: app, machineSelector: {rack: b}}], " +
		"spreadBy: rack, autoReplaceAfter: 15m, tuning: {electionTimeout: 2s}"))
	first := f.one("Etcd", "kv")
	put := func(more string) *etcd.Spec {
		r := f.call("PUT", "/etcd", `{"metadata": {"id": "`+first.Key()+`", "name": "kv"},
			"spec": {"instances": [{"id": "a", "vpcSubnetId": "app"}]`+more+`}}`)
		require.Equal(t, http.StatusOK, r.status, r.body)
		return f.one("Etcd", "kv").Spec.(*etcd.Spec)
	}
	assert.Equal(t, first.Spec, put(""))
	cleared := put(`, "spreadBy": "", "autoReplaceAfter": "", "tuning": {}`)
	assert.Nil(t, cleared.SpreadBy)
	assert.Nil(t, cleared.AutoReplaceAfter)
	assert.Nil(t, cleared.Tuning)
}
