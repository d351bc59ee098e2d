package store

import "context"

type failureKey struct{}

// OnFailure returns a context in which notify hears of each failure of the database, before the caller of the
// transaction does. An error that a transaction's own function makes, such as a refusal or ErrNotFound, is none.
func OnFailure(ctx context.Context, notify func(error)) context.Context {
	return context.WithValue(ctx, failureKey{}, notify)
}

// noteFailure passes the database's error to the listener of OnFailure, and returns it.
func noteFailure(ctx context.Context, err error) error {
	notify, listening := ctx.Value(failureKey{}).(func(error))
	if err != nil && listening {
		notify(err)
	}
	return err
}
