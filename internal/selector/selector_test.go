package selector_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/selector"
)

func TestSelectorsMatchAsInKubectl(t *testing.T) {
	labels := []map[string]string{
		{"rack": "a", "cores": "4", "example.org/team": "db"},
		{"rack": "b", "cores": "16", "my note": "one, two", "url": "x?y=z"},
		{"rack": "", "cores": "many", "owner": "Jo Smith"},
		nil,
	}
	for text, want := range map[string]string{
		"":                             "0123",
		"rack=a":                       "0",
		" rack == a ":                  "0",
		"rack!=a":                      "123",
		"rack=":                        "2",
		"rack!=":                       "013",
		"rack":                         "012",
		"!rack":                        "3",
		"rack in (a, b)":               "01",
		"rack in(a,)":                  "02",
		"rack notin (a,b)":             "23",
		"rack,rack notin (a),cores!=4": "12",
		"rack=a,rack=b":                "",
		"cores>4":                      "1",
		"cores < 16":                   "0",
		"example.org/team=db":          "0",
		"cores=*":                      "012",
		"cores=m*n*":                   "2",
		"cores=*6":                     "1",
		"cores=4*4":                    "",
		"cores!=1*":                    "023",
		"owner=Jo Smith":               "2",
		"url=x?y=z":                    "1",
		`"my note=one, two",rack=b`:    "1",
	} {
		s, err := selector.Parse(text)
		require.NoError(t, err, text)
		var got strings.Builder
		for i, set := range labels {
			if s.Matches(set) {
				got.WriteByte(byte('0' + i))
			}
		}
		assert.Equal(t, want, got.String(), text)
	}
}

func TestBadSelectorIsAnError(t *testing.T) {
	for _, text := range []string{
		"=a", "!", ",", "rack=a,", "rack=a,,zone=b", "rack in a", "rack in (a", "rack in (a))", "rack not in", "rack a",
		"!rack=a", "rack=!a", "rack===a", "rack=(a,b)", "rack=a zone=b", "cores>x", "cores>=4", "rack<>a", "(rack)",
		"cores>99999999999999999999", `"rack=a`, "rack not in (a)",
	} {
		_, err := selector.Parse(text)
		assert.ErrorContains(t, err, "is not a label selector", text)
	}
}
