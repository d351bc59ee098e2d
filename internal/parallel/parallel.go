// Package parallel does the same work on several hosts at once.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Each calls work for all items at once, and returns each call's error in the
// items' order. Unlike with errgroup, one host's failure neither stops nor hides
// another's. A panic is raised again in the caller, where it can be recovered.
func Each[T any](items []T, work func(T) error) []error {
	errs := make([]error, len(items))
	panics := make(chan string, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- fmt.Sprintf("%v\n%s", cause, debug.Stack())
				}
			}()
			errs[i] = work(item)
		})
	}
	calls.Wait()
	if len(panics) > 0 {
		panic(<-panics)
	}
	return errs
}
