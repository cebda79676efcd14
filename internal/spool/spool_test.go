package spool

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
)

func TestEveryLineArrivesInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got, want bytes.Buffer
		w := New(t.Name(), &got)
		for i := range 1000 {
			fmt.Fprintln(io.MultiWriter(w, &want), i)
			time.Sleep(time.Duration(i%20) * 10 * time.Millisecond)
		}
		w.Flush()
		assert.Equal(t, want.String(), got.String())
	})
}

func TestStuckReaderCostsLinesAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, out := io.Pipe()
		w, line, start := New(t.Name(), out), strings.Repeat("x", 1023)+"\n", time.Now()
		before := testutil.ToFloat64(w.dropped)
		fmt.Fprint(w, line)
		synctest.Wait()
		for range maxBytes/len(line) + 5 {
			fmt.Fprint(w, line)
		}
		w.Flush()
		assert.Equal(t, flushTimeout, time.Since(start))
		assert.InDelta(t, 5, testutil.ToFloat64(w.dropped)-before, 0)

		// The reader comes back for the lines that were kept, and then leaves for good.
		_, err := io.CopyN(io.Discard, reader, int64(len(line)+maxBytes))
		assert.NoError(t, err)
		reader.Close()
		fmt.Fprint(w, line)
		w.Flush()
		assert.InDelta(t, 6, testutil.ToFloat64(w.dropped)-before, 0)
	})
}
