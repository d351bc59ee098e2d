package form_test

import (
	"net/url"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/resource"
)

type row struct {
	Name string `json:"name"`
}

type spec struct {
	Off    *bool             `json:"off"`
	Inner  *row              `json:"inner"`
	Labels map[string]string `json:"labels"`
	Rows   []row             `json:"rows"`
	Ports  []int             `json:"ports"`
}

func encode(s spec) url.Values {
	values := url.Values{}
	form.Encode(values, "spec", reflect.ValueOf(s))
	return values
}

func decode(values url.Values, onto spec) (spec, resource.Problems) {
	var problems resource.Problems
	form.Decode(values, "spec", nil, reflect.ValueOf(&onto).Elem(), &problems)
	return onto, problems
}

func TestUntouchedFormChangesNothing(t *testing.T) {
	for _, s := range []spec{
		{Rows: []row{}},
		{Off: new(false), Inner: &row{" x "}, Labels: map[string]string{"a=b": "c\nd"}, Rows: []row{{}}, Ports: []int{1}},
	} {
		decoded, problems := decode(encode(s), s)
		assert.Empty(t, problems)
		assert.Equal(t, s, decoded)
	}
}

func TestClearedPointerStaysSet(t *testing.T) {
	decoded, _ := decode(url.Values{}, spec{Off: new(true)})
	assert.Equal(t, new(false), decoded.Off, "nil could mean that it keeps its value")
}

func TestRemovingARowMovesTheLaterOnesUp(t *testing.T) {
	var s spec
	for _, name := range "abcdefghijkl" {
		s.Rows = append(s.Rows, row{string(name)})
	}
	values := encode(s)
	form.RemoveRow(values, "spec.rows[1]")
	form.AddRow(values, "spec.rows")
	decoded, _ := decode(values, s)
	assert.Equal(t, slices.Concat(s.Rows[:1], s.Rows[2:], []row{{}}), decoded.Rows)
}

func TestBadTextIsNamedAtItsField(t *testing.T) {
	decoded, problems := decode(url.Values{"spec.labels": {"a=1\r\na=2"}, "spec.rows": {"999999999"}}, spec{})
	assert.Equal(t, resource.Problems{`spec.labels: the key "a" is there twice`}, problems)
	assert.Len(t, decoded.Rows, 64)

	fields := form.Fields(reflect.TypeFor[spec](), "spec", nil, url.Values{"spec.rows": {"2"}})
	assert.Equal(t, "spec.rows[1].name", form.Place(fields, "spec.rows[1].name", "bad").Path)
	assert.Equal(t, "spec.labels", form.Place(fields, `spec.labels["a"]`, "bad").Path)
	assert.Nil(t, form.Place(fields, "spec.offer", "bad"))
}
