package console

import (
	"regexp"
	"strconv"
	"strings"
)

// minorPerMajor holds for every currency that can be sold in.
const minorPerMajor = 100

var (
	// A comma is only ever read as grouping thousands, as the pages print them.
	// To read "10,00" too would put 10 and 10,000 one keystroke apart. Fifteen
	// digits cannot overflow, even as minor units.
	wholePattern = regexp.MustCompile(`^(\d{1,15}|[1-9]\d{0,2}(,\d{3}){1,4})$`)
	centsPattern = regexp.MustCompile(`^\d{0,2}$`)

	currencySigns = map[string]string{"USD": "$", "AUD": "$", "CAD": "$", "NZD": "$", "SGD": "$", "EUR": "€", "GBP": "£"}
)

// parseWhole reads "1000" or "1,000".
func parseWhole(text string) (n int64, ok bool) {
	if !wholePattern.MatchString(text) {
		return 0, false
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 64)
	return n, err == nil
}

// parseAmount reads an amount as a person writes it, with or without the
// currency's own code and sign. It refuses what it would have to guess at.
func parseAmount(text, currency string) (amountMinor int64, ok bool) {
	text = strings.ToUpper(text)
	for _, label := range []string{currency, currencySigns[currency]} {
		text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), label), label)
	}
	wholeText, centsText, _ := strings.Cut(strings.TrimSpace(text), ".")
	whole, ok := parseWhole(wholeText)
	if !ok || !centsPattern.MatchString(centsText) {
		return 0, false
	}
	cents, ok := parseWhole((centsText + "00")[:2])
	return whole*minorPerMajor + cents, ok
}
