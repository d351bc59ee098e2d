package form

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
)

// maxRows bounds the rows of each list, since their number is the browser's word. A form with more values than
// that may have as many rows, so that editing a long list loses none.
const maxRows = 64

func isRows(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

func rowPath(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

// rowCount reads a list's own value, which is its length.
func rowCount(values url.Values, path string) int {
	count, _ := strconv.Atoi(values.Get(path)) // an absent list is empty
	return min(max(count, 0), max(maxRows, len(values)))
}

// AddRow appends an empty entry to the list with the path.
func AddRow(values url.Values, path string) { values.Set(path, strconv.Itoa(rowCount(values, path)+1)) }

// RemoveRow takes out the entry with the path, and moves the later ones up.
func RemoveRow(values url.Values, row string) {
	path := row[:max(0, strings.LastIndex(row, "["))]
	count := rowCount(values, path)
	moved := url.Values{}
	kept := 0
	for i := range count {
		from := rowPath(path, i)
		for key, value := range values {
			if rest, within := strings.CutPrefix(key, from); within {
				delete(values, key)
				if from != row {
					moved[rowPath(path, kept)+rest] = value
				}
			}
		}
		if from != row {
			kept++
		}
	}
	for key, value := range moved {
		values[key] = value
	}
	values.Set(path, strconv.Itoa(kept))
}
