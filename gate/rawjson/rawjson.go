// Package rawjson changes some members of a JSON object without decoding the rest, so
// that what the gate does not change passes byte for byte.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object whose values are kept as they were written.
type Object []Member

// Member is one name and value of an [Object]. The value is valid JSON.
type Member struct {
	Name  string
	Value jsontext.Value
}

// MaxMembers bounds an object that is taken apart, which needs many times its own size.
const MaxMembers = 256

// whitespace is JSON's, which is less than Unicode's.
const whitespace = " \t\r\n"

var (
	errNotObject = errors.New("it is not one JSON object")
	errTooMany   = fmt.Errorf("it has more than %d members", MaxMembers)

	// UnicodeOnly is for what a caller writes. Looking for repeated names at every depth
	// would take many times the memory of the body.
	UnicodeOnly = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
	// Lenient is for what an upstream writes, which often has half of a surrogate pair.
	Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

	decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}
)

// NewDecoder returns a decoder of text, which is to be given to [Recycle].
func NewDecoder(text []byte, options ...jsontext.Options) *jsontext.Decoder {
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	decoder.Reset(bytes.NewBuffer(text), options...)
	return decoder
}

// Recycle keeps a decoder for another text.
func Recycle(decoder *jsontext.Decoder) {
	decoder.Reset(new(bytes.Buffer)) // The pool must not keep the text alive.
	decoders.Put(decoder)
}

// Parse takes apart a text that is one object. Its values share the text's memory.
func Parse(text []byte, options ...jsontext.Options) (Object, error) {
	decoder := NewDecoder(text, options...)
	defer Recycle(decoder)
	if decoder.PeekKind() != '{' {
		return nil, errNotObject
	}
	_, _ = decoder.ReadToken() // It has been peeked at.
	o := make(Object, 0, 4)
	for {
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return nil, err
		case token.Kind() == '}' && len(bytes.TrimLeft(text[decoder.InputOffset():], whitespace)) > 0:
			return nil, errNotObject
		case token.Kind() == '}':
			return o, nil
		case len(o) == MaxMembers:
			return nil, errTooMany
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		o = append(o, Member{name, text[end-len(value) : end]})
	}
}

// ObjectIn returns the members of a value that has been parsed once, or none if it
// is not an object.
func ObjectIn(value jsontext.Value) Object {
	o, _ := Parse(value, Lenient...)
	return o
}

// HasDuplicates reports whether some name appears twice.
func (o Object) HasDuplicates() bool {
	for i, m := range o {
		if slices.ContainsFunc(o[:i], func(earlier Member) bool { return earlier.Name == m.Name }) {
			return true
		}
	}
	return false
}

// Get returns the last value under a name that is not null, or nil if there is none.
func (o Object) Get(name string) jsontext.Value {
	for _, m := range slices.Backward(o) {
		if m.Name == name && m.Value.Kind() != 'n' {
			return m.Value
		}
	}
	return nil
}

// Text returns a member that is a string, or else "".
func (o Object) Text(name string) string {
	value := o.Get(name)
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // What is not Unicode is replaced.
	return string(text)
}

// With sets a member, or deletes it if value is nil. It may change o.
func (o Object) With(name string, value jsontext.Value) Object {
	at := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	if at < 0 {
		at = len(o)
	}
	o = slices.DeleteFunc(o, func(m Member) bool { return m.Name == name })
	if value == nil {
		return o
	}
	return slices.Insert(o, at, Member{name, value})
}

// Without deletes the member at the end of a path, if it is there. It may change o.
func (o Object) Without(name string, rest ...string) Object {
	inner := o.Get(name)
	switch {
	case len(rest) == 0:
		return o.With(name, nil)
	case inner.Kind() != '{':
		return o
	}
	return o.With(name, ObjectIn(inner).Without(rest[0], rest[1:]...).Encode())
}

// Encode writes the object with its members in order.
func (o Object) Encode() jsontext.Value {
	size := len("{}")
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	text := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, m.Name) // What is not Unicode is replaced.
		text = append(append(text, ':'), m.Value...)
	}
	return append(text, '}')
}

// Quote returns text as a JSON string.
func Quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // What is not Unicode is replaced.
	return quoted
}
