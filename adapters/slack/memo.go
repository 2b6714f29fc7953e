package slack

import (
	"sync"
	"time"
)

// memo is a map whose entries expire. It frees them a generation at a time, so it needs no sweeper.
type memo[V any] struct {
	lifetime time.Duration

	mu         sync.Mutex
	young, old map[string]memoEntry[V]
	rotated    time.Time
}

type memoEntry[V any] struct {
	value V
	at    time.Time
}

func newMemo[V any](lifetime time.Duration) *memo[V] { return &memo[V]{lifetime: lifetime} }

func (m *memo[V]) get(key string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lookup(key)
}

func (m *memo[V]) lookup(key string) (value V, ok bool) {
	entry, ok := m.young[key]
	if !ok {
		entry, ok = m.old[key]
	}
	if !ok || time.Since(entry.at) >= m.lifetime {
		return value, false
	}
	return entry.value, true
}

// put reports whether the key is new.
func (m *memo[V]) put(key string, value V) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known := m.lookup(key)
	now := time.Now()
	if now.Sub(m.rotated) >= m.lifetime {
		m.young, m.old, m.rotated = map[string]memoEntry[V]{}, m.young, now
	}
	m.young[key] = memoEntry[V]{value, now}
	return !known
}

// forget reports whether the key was there.
func (m *memo[V]) forget(key string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known := m.lookup(key)
	delete(m.young, key)
	delete(m.old, key)
	return known
}
