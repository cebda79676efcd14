package board

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFitFillsAResponseToTheByte(t *testing.T) {
	t.Parallel()
	// Two strings in an array take eight bytes beyond their own, the line feed included.
	for extra, want := range map[int]int{0: 2, 1: 1} {
		items := []string{"a", strings.Repeat("b", maxResponseBytes-9+extra), "c", "d"}
		assert.Len(t, fit(format{}, len(items), func(n int) []string { return items[:n] }), want)
	}
}
