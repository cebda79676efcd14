package batch

import (
	"context"
	"time"
)

const readTimeout = 4 * time.Second

// NewReader returns a queue that looks keys up together. A key that load does
// not return gets the zero value. Nothing is cached: an answer is never older
// than its question.
func NewReader[K comparable, V any](name string, load func(context.Context, []K) (map[K]V, error)) *Queue[K, V] {
	return NewQueue(name, func(calls []Call[K, V]) {
		keys := make([]K, 0, len(calls))
		seen := make(map[K]bool, len(calls))
		for _, call := range calls {
			if !seen[call.In] {
				seen[call.In] = true
				keys = append(keys, call.In)
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
		defer cancel()
		found, err := load(ctx, keys)
		for i := range calls {
			calls[i].Out, calls[i].Err = found[calls[i].In], err
		}
	})
}
