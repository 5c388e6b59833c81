package cluster

import (
	"runtime"
	"strings"
	"sync"
	"weak"
)

// table shares one value among all who ask with the same fingerprint, for as
// long as any of them keeps it.
type table[T any] struct {
	mu     sync.Mutex
	values map[digest]weak.Pointer[T]
}

var (
	classes   table[PodClass]
	nodeRules table[NodeRules]
)

func (t *table[T]) share(key digest, build func() *T) *T {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value := t.values[key].Value(); value != nil {
		return value
	}
	if t.values == nil {
		t.values = map[digest]weak.Pointer[T]{}
	}
	value := build()
	t.values[key] = weak.Make(value)
	runtime.AddCleanup(value, t.forget, key)
	return value
}

func (t *table[T]) forget(key digest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values[key].Value() == nil {
		delete(t.values, key)
	}
}

// words shares the strings that many objects repeat. It starts afresh when it
// is full, so that names long gone don't pile up.
var words = struct {
	sync.Mutex
	known map[string]string
}{known: map[string]string{}}

const maxWords = 1 << 15

func intern(text string) string {
	words.Lock()
	defer words.Unlock()
	known, ok := words.known[text]
	if !ok {
		if len(words.known) >= maxWords {
			clear(words.known)
		}
		known = strings.Clone(text)
		words.known[known] = known
	}
	return known
}

func internMap(source map[string]string) map[string]string {
	if len(source) == 0 {
		return nil
	}
	shared := make(map[string]string, len(source))
	for key, value := range source {
		shared[intern(key)] = intern(value)
	}
	return shared
}
