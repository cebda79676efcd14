// Package jsonname knows which names of JSON members some parser would confuse.
package jsonname

import (
	"bytes"
	"strings"
)

var separators = strings.NewReplacer("_", "", "-", "")

// IsPlain reports whether a name is in lower case, which every parser reads as it is.
func IsPlain(name []byte) bool {
	return !bytes.ContainsFunc(name, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') })
}

// Resembles reports whether a lenient parser might take a name for a known one. Go's
// ignores case, protobuf's takes fileId for file_id, and C's stops at a NUL.
func Resembles(name []byte, known string) bool {
	name, _, _ = bytes.Cut(name, []byte{0})
	return strings.EqualFold(separators.Replace(string(name)), separators.Replace(known))
}
