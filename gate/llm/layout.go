package llm

import "strings"

// Fact is something that an answer, or one event of a stream, can say.
type Fact uint8

const (
	// Input is the count of the input's tokens. Each count is a running total.
	Input Fact = iota + 1
	// CachedInput counts the tokens read from the upstream's cache.
	CachedInput
	// CacheWrite counts the tokens written to it.
	CacheWrite
	// Output counts the tokens generated, reasoning included.
	Output
	// Total is Input and Output together. Some servers count reasoning only there.
	Total

	// Text is a string that the model wrote.
	Text
	// Failure is an object or a string that reports an error.
	Failure
	// Choice is an object that makes an event more than a report of usage.
	Choice
	// Type is a string that names the event.
	Type
)

func (f Fact) isCount() bool { return f >= Input && f <= Total }

// Paths says where facts stand in a JSON value. A path joins the names of members
// with dots, and passes through arrays unmarked.
type Paths map[string]Fact

// Layout says how to read an endpoint's answers, whole and streamed.
type Layout struct {
	// InputHasCache is set if Input includes CachedInput and CacheWrite.
	InputHasCache bool
	// Last are the types of event that end a stream. That of "data: [DONE]" is DONE.
	Last []string
	// Root is the result of [Compile].
	Root *Place
}

// Place is a position in a JSON value at which, or below which, a fact stands.
type Place struct {
	name    string
	fact    Fact
	members []*Place
}

// Compile arranges paths as a tree, and returns its root.
func Compile(paths Paths) *Place {
	// To a skimmer, [DONE] is an array at the root that holds one bare word.
	root := &Place{fact: Type}
	for path, fact := range paths {
		place := root
		for name := range strings.SplitSeq(path, ".") {
			inner := place.member([]byte(name))
			if inner == nil {
				inner = &Place{name: name}
				place.members = append(place.members, inner)
			}
			place = inner
		}
		place.fact = fact
	}
	return root
}

func (p *Place) member(name []byte) *Place {
	for _, inner := range p.members {
		if inner.name == string(name) {
			return inner
		}
	}
	return nil
}
