// Package parallel does the same work on several hosts at once.
package parallel

import "sync"

// Each calls work for all items at once, and returns each call's error in the
// items' order. Unlike with errgroup, one host's failure neither stops nor hides another's.
func Each[T any](items []T, work func(T) error) []error {
	errs := make([]error, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { errs[i] = work(item) })
	}
	calls.Wait()
	return errs
}
