package web

import (
	"context"
	"maps"
	"sync"
	"time"
)

// answerWithin is how long a request waits for a fresh value, well inside a scrape's usual timeout.
const answerWithin = 2 * time.Second

// cache reads values only when they are asked for, and each at most once in a period, however many ask.
type cache[K comparable, V any] struct {
	period time.Duration
	// background runs a read, which outlasts the request that began it.
	background func(func(context.Context))

	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	value   V
	at      time.Time
	reading chan struct{} // nil unless a read is under way
	began   time.Time
}

// get returns the last value, and when it was read, if a fresh one takes too long. Before there is one, both are zero.
func (c *cache[K, V]) get(ctx context.Context, key K, read func(context.Context) V) (V, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(key)
	if e.reading == nil && time.Since(e.at) >= c.period {
		e.reading, e.began = make(chan struct{}), time.Now()
		c.background(func(ctx context.Context) {
			value := read(ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			close(e.reading)
			e.value, e.at, e.reading = value, time.Now(), nil
		})
	}
	if reading, left := e.reading, answerWithin-time.Since(e.began); reading != nil {
		c.mu.Unlock()
		select {
		case <-reading:
		case <-time.After(left):
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	return e.value, e.at
}

// entry makes room for a new key by dropping those that nobody has asked for lately. It needs mu.
func (c *cache[K, V]) entry(key K) *entry[V] {
	if c.entries[key] == nil {
		maps.DeleteFunc(c.entries, func(_ K, e *entry[V]) bool { return e.reading == nil && time.Since(e.at) > c.period+time.Minute })
		c.entries[key] = &entry[V]{}
	}
	return c.entries[key]
}

func newCache[K comparable, V any](period time.Duration, background func(func(context.Context))) *cache[K, V] {
	return &cache[K, V]{period: period, background: background, entries: map[K]*entry[V]{}}
}
