// Package lock has locks whose wait ends with a context.
package lock

import (
	"context"
	"sync"
)

// Lock has a place for each holder. To wait for it among other things, send to it, and receive to leave.
type Lock chan struct{}

// New returns a lock with so many places.
func New(places int) Lock { return make(Lock, places) }

// Take waits for a place, which the caller gives back with leave.
func (l Lock) Take(ctx context.Context) (leave func(), err error) {
	select {
	case l <- struct{}{}:
		return func() { <-l }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Set has a lock with one place for any name. The zero Set is ready for use.
type Set struct{ locks sync.Map }

// Of returns a name's lock.
func (s *Set) Of(name string) Lock {
	l, _ := s.locks.LoadOrStore(name, New(1))
	return l.(Lock)
}
