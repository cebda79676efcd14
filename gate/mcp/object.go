package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object whose values are kept as they were written, so that what
// the gate does not change passes byte for byte.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// maxMembers bounds an object that is taken apart, which needs many times its own size.
const maxMembers = 256

var (
	errNotObject = errors.New("it is not one JSON object")
	errTooMany   = fmt.Errorf("it has more than %d members", maxMembers)

	decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}
	// unicodeOnly is for what a caller writes. Looking for repeated names at every depth
	// would take many times the memory of the body.
	unicodeOnly = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
	// lenient is for what an upstream writes, which often has half of a surrogate pair.
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func parse(text []byte, options []jsontext.Options) (object, error) {
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	decoder.Reset(bytes.NewBuffer(text), options...)
	defer func() {
		decoder.Reset(new(bytes.Buffer)) // The pool must not keep the text alive.
		decoders.Put(decoder)
	}()
	if decoder.PeekKind() != '{' {
		return nil, errNotObject
	}
	_, _ = decoder.ReadToken() // It has been peeked at.
	o := make(object, 0, 4)
	for {
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return nil, err
		case token.Kind() == '}' && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
			return nil, errNotObject
		case token.Kind() == '}':
			return o, nil
		case len(o) == maxMembers:
			return nil, errTooMany
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		o = append(o, member{name, text[end-len(value) : end]})
	}
}

// objectIn returns the members of a value that has been parsed once, or none if it
// is not an object.
func objectIn(value jsontext.Value) object {
	o, _ := parse(value, lenient)
	return o
}

// repeats reports whether some name appears twice.
func (o object) repeats() bool {
	for i, m := range o {
		if slices.ContainsFunc(o[:i], func(earlier member) bool { return earlier.name == m.name }) {
			return true
		}
	}
	return false
}

// get returns nil for a member that is absent or null.
func (o object) get(name string) jsontext.Value {
	for _, m := range slices.Backward(o) {
		if m.name == name && m.value.Kind() != 'n' {
			return m.value
		}
	}
	return nil
}

// text returns a member that is a string, or else "".
func (o object) text(name string) string {
	value := o.get(name)
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // What is not Unicode is replaced.
	return string(text)
}

// with sets a member, or deletes it if value is nil. It may change o.
func (o object) with(name string, value jsontext.Value) object {
	at := slices.IndexFunc(o, func(m member) bool { return m.name == name })
	if at < 0 {
		at = len(o)
	}
	o = slices.DeleteFunc(o, func(m member) bool { return m.name == name })
	if value == nil {
		return o
	}
	return slices.Insert(o, at, member{name, value})
}

// without deletes the member at the end of a path, if it is there. It may change o.
func (o object) without(name string, rest ...string) object {
	inner := o.get(name)
	switch {
	case len(rest) == 0:
		return o.with(name, nil)
	case inner.Kind() != '{':
		return o
	}
	return o.with(name, objectIn(inner).without(rest[0], rest[1:]...).encode())
}

func (o object) encode() jsontext.Value {
	size := len("{}")
	for _, m := range o {
		size += len(m.name) + len(m.value) + len(`"":,`)
	}
	text := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, m.name) // What is not Unicode is replaced.
		text = append(append(text, ':'), m.value...)
	}
	return append(text, '}')
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // What is not Unicode is replaced.
	return quoted
}
