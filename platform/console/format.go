package console

import (
	"math"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var english = message.NewPrinter(language.English)

func number(n int64) string { return english.Sprintf("%d", n) }

// count writes "1 credit" or "1,000 credits".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// Pages give times in UTC, as the books do.
func date(t time.Time) string   { return t.UTC().Format("Jan 2, 2006") }
func moment(t time.Time) string { return t.UTC().Format("Jan 2, 2006, 15:04 UTC") }

// roughly writes a span of time in the one unit that suits it.
func roughly(days float64) string {
	about := func(n float64, unit string) string { return "about " + count(max(1, int64(math.Round(n))), unit) }
	switch hours := days * 24; {
	case hours < 1:
		return about(hours*60, "minute")
	case days < 2:
		return about(hours, "hour")
	case days < 90:
		return about(days, "day")
	case days <= 365:
		return about(days/30.4, "month")
	}
	return "over a year"
}
