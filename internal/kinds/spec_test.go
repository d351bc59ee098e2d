package kinds_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/resource"
)

// After trying a submission, admission goes on with a copy, which has only the exported fields.
func TestSpecsHaveNoFieldThatACopyWouldLose(t *testing.T) {
	checked := map[reflect.Type]bool{reflect.TypeFor[time.Time](): true, reflect.TypeFor[resource.Group](): true}
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		if checked[of] {
			return
		}
		checked[of] = true
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				assert.True(t, field.IsExported(), "%s.%s", of, field.Name)
				check(field.Type)
			}
		default:
		}
	}
	check(reflect.TypeFor[resource.Metadata]())
	for _, kind := range kinds.All() {
		check(reflect.TypeOf(kind.NewSpec()))
	}
}
