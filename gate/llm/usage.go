package llm

import "forum.bot/forum/catalogue"

// Usage is what a call has used, as far as its answer has been read.
type Usage struct {
	Tokens catalogue.Tokens
	// Estimated is set if some of the tokens were not reported.
	Estimated bool
	// Served is false if the answer failed or broke off before any content. Such a
	// call is free, and has no Tokens.
	Served bool
}

// tally sums up the events of an answer.
type tally struct {
	counts counts
	// uncounted is the size of the text that came after the last count of output.
	uncounted                 int64
	hasText, failed, finished bool
}

func (t *tally) add(e *event) {
	t.hasText, t.failed = t.hasText || e.text > 0, t.failed || e.failed
	t.uncounted += e.text
	if !e.hasCount {
		return
	}
	for fact, count := range e.counts {
		if count.reported {
			t.counts[fact] = count
		}
	}
	if e.counts[Output].reported {
		t.uncounted = 0
	}
}

func (t *tally) usage(call *Call) Usage {
	input, output := t.counts[Input], t.counts[Output]
	if !t.hasText && (t.failed || !t.finished && output.n == 0) {
		return Usage{}
	}
	used := catalogue.Tokens{Input: input.n, CachedInput: t.counts[CachedInput].n, CacheWrite: t.counts[CacheWrite].n, Output: output.n}
	if input.reported && output.reported {
		used.Output = max(used.Output, t.counts[Total].n-input.n)
	}
	if !input.reported {
		used.Input = call.Input
	}
	if call.layout.InputHasCache {
		used.CachedInput = min(used.CachedInput, used.Input)
		used.CacheWrite = min(used.CacheWrite, used.Input-used.CachedInput)
		used.Input -= used.CachedInput + used.CacheWrite
	}
	used.Output += min(tokensIn(t.uncounted), max(call.MostOutput-used.Output, 0))
	return Usage{Tokens: used, Estimated: !input.reported || t.uncounted > 0, Served: true}
}
