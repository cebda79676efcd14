//go:build faults

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

// customerRole has this test binary act as a paying customer, and as the upstream
// that it calls. In the process that plays their neighbours, they would also wait
// behind those goroutines, which is none of the node's doing.
const customerRole = "E2E_CUSTOMER"

func init() {
	if os.Getenv(customerRole) != "" {
		if err := beCustomer(); err != nil {
			panic(err)
		}
		os.Exit(0)
	}
}

// errand is a call that the customer keeps making, and how that went.
type errand struct {
	Name, Method, URL, Key, Body string
	// PauseMillis is the time between calls, by default 20.
	PauseMillis int64

	TookMillis []int64
	Failures   []string
}

// startCustomer returns the address of an upstream that reads and drops bodies, and
// a function that makes calls side by side for as long as a siege lasts.
func startCustomer(t *testing.T) (upstreamURL string, run func([]errand) []errand) {
	t.Helper()
	process := exec.CommandContext(t.Context(), os.Args[0])
	process.Env, process.Stderr = []string{customerRole + "=1"}, os.Stderr
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	require.NoError(t, errors.Join(inErr, outErr, process.Start()))
	t.Cleanup(func() { _ = process.Wait() }) // The test's end has killed it.
	answers := jsontext.NewDecoder(out)
	require.NoError(t, json.UnmarshalDecode(answers, &upstreamURL))
	return upstreamURL, func(errands []errand) (done []errand) {
		require.NoError(t, errors.Join(json.MarshalEncode(jsontext.NewEncoder(in), errands), json.UnmarshalDecode(answers, &done)))
		return done
	}
}

func beCustomer() error {
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // An upload may be cut off.
	}))
	var errands []errand
	answers := jsontext.NewEncoder(os.Stdout)
	if err := errors.Join(json.MarshalEncode(answers, upstream.URL), json.UnmarshalDecode(jsontext.NewDecoder(os.Stdin), &errands)); err != nil {
		return err
	}
	var running sync.WaitGroup
	for i := range errands {
		running.Go(errands[i].repeat)
	}
	running.Wait()
	return json.MarshalEncode(answers, errands)
}

func (e *errand) repeat() {
	p := peer{transport: new(http.Transport), key: e.Key}
	for began := time.Now(); time.Since(began) < siegeLength; time.Sleep(time.Duration(cmp.Or(e.PauseMillis, 20)) * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		start := time.Now()
		status, answer := p.send(ctx, e.Method, e.URL, strings.NewReader(e.Body))
		e.TookMillis = append(e.TookMillis, time.Since(start).Milliseconds())
		cancel()
		if status/100 != 2 || bytes.Contains(answer, []byte(`"isError"`)) {
			e.Failures = append(e.Failures, fmt.Sprintf("%d %.300q", status, answer))
		}
	}
}
