package rawjson_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"forum.bot/forum/gate/rawjson"
)

// members is an object as encoding/json reads it, where the last of a repeated name counts.
type members map[string]json.RawMessage

func decode(t *testing.T, text []byte) (m members) {
	t.Helper()
	require.NoError(t, json.Unmarshal(text, &m), "%s", text)
	return m
}

// walk counts the members of a valid object, with those that are repeated, and returns
// the last value of each name that is not null.
func walk(t *testing.T, text string) (count int, present members) {
	t.Helper()
	decoder, present := json.NewDecoder(strings.NewReader(text)), members{}
	_, err := decoder.Token()
	require.NoError(t, err)
	for ; decoder.More(); count++ {
		name, err := decoder.Token()
		require.NoError(t, err)
		var value json.RawMessage
		require.NoError(t, decoder.Decode(&value))
		if string(value) != "null" {
			present[fmt.Sprint(name)] = value
		}
	}
	return count, present
}

// FuzzObject reads and edits an object as encoding/json and a map do.
func FuzzObject(f *testing.F) {
	for _, text := range []string{
		`{}`, `null`, `[{}]`, `{"a":1}{}`, `{"a":1,}`, "{}\f", "{}\u00a0", `{"a": 1, "a": null}`, `{"a": null, "b": 2, "\u0061": "x"}`,
		" {\"a\" : {\"b\": [1.0, {}], \"c\": 1e999}, \"\\ud800\": \"\\\"\xff\\udc00\"}\r\n",
		`{"a":1` + strings.Repeat(`,"b":1`, rawjson.MaxMembers-1) + `}`, `{"a":1` + strings.Repeat(`,"b":1`, rawjson.MaxMembers) + `}`,
	} {
		f.Add(text, "a", "b")
	}
	f.Fuzz(func(t *testing.T, text, name, other string) {
		parse := func() rawjson.Object { return rawjson.ObjectIn([]byte(text)) }
		o, err := rawjson.Parse([]byte(text), rawjson.Lenient...)
		_, errUnicode := rawjson.Parse([]byte(text), rawjson.UnicodeOnly...)
		require.False(t, errUnicode == nil && (err != nil || !utf8.ValidString(text)), "the stricter reading took more")
		var want members
		if json.Unmarshal([]byte(text), &want) != nil || want == nil {
			require.Error(t, err)
			return
		}
		count, present := walk(t, text)
		if count > rawjson.MaxMembers {
			require.ErrorContains(t, err, "members")
			return
		}
		require.NoError(t, err)
		require.Len(t, o, count)
		require.Equal(t, len(o) > len(want), o.HasDuplicates())
		require.Equal(t, want, decode(t, o.Encode()))
		for name := range want {
			var wantText string
			_ = json.Unmarshal(present[name], &wantText) // What is no string leaves it empty.
			require.Equal(t, wantText, o.Text(name))
			require.Equal(t, []byte(present[name]), []byte(o.Get(name)), name)
		}

		var unquoted string
		require.NoError(t, json.Unmarshal(rawjson.Quote(other), &unquoted))
		require.Equal(t, string([]rune(other)), unquoted)

		name = strings.ToValidUTF8(name, "?")
		edited := maps.Clone(want)
		edited[name] = json.RawMessage(rawjson.Quote(other))
		require.Equal(t, edited, decode(t, parse().With(name, rawjson.Quote(other)).Encode()))
		delete(edited, name)
		require.Equal(t, edited, decode(t, parse().Without(name).Encode()))

		got := decode(t, parse().Without(name, other).Encode())
		if inner := string(present[name]); strings.HasPrefix(inner, "{") {
			if count, _ := walk(t, inner); count <= rawjson.MaxMembers {
				wantInner := decode(t, present[name])
				delete(wantInner, other)
				require.Equal(t, wantInner, decode(t, got[name]))
			}
			want[name] = got[name]
		}
		require.Equal(t, want, got, "nothing else has changed")
	})
}
