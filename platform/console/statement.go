package console

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

const monthLayout = "2006-01"

func (v *visit) statement() error {
	month, err := time.Parse(monthLayout, cmp.Or(strings.TrimSpace(v.c.QueryParam("month")), v.core.Now().UTC().Format(monthLayout)))
	if err != nil {
		return envelope.Invalid("month must be a year and a month, such as 2026-08.")
	}
	statement, err := v.core.Statement(v.ctx(), v.principal, month.Year(), month.Month())
	if err != nil {
		return err
	}
	keyIDs := make([]string, len(statement.Spend))
	for i, spend := range statement.Spend {
		keyIDs[i] = spend.KeyID
	}
	slices.Sort(keyIDs)
	names, err := v.core.KeyNames(v.ctx(), v.principal, slices.Compact(keyIDs))
	if err != nil {
		return err
	}
	for keyID, name := range names {
		names[keyID] = defuse(name)
	}
	var file bytes.Buffer
	if err := csv.NewWriter(&file).WriteAll(statementRows(month, statement, names)); err != nil {
		return err
	}
	v.c.Response().Header().Set(echo.HeaderContentDisposition, fmt.Sprintf(`attachment; filename="%s-%s.csv"`, v.owner.AccountID, month.Format(monthLayout)))
	return web.Blob(v.c, http.StatusOK, "text/csv; charset=utf-8", file.Bytes())
}

// line is one movement of credits. Only spend has a product, a key and calls.
type line struct {
	day                         time.Time
	kind, product, keyID, calls string
	credits                     int64
}

// statementRows counts the opening balance as a movement, so that the credits
// column adds up to the closing balance.
func statementRows(month time.Time, s ledger.Statement, keyNames map[string]string) [][]string {
	lines := []line{{day: month, kind: "opening_balance", credits: s.Opening}}
	for _, entry := range s.Entries {
		kind := string(entry.Provenance)
		if entry.Credits < 0 {
			kind = "reversed"
		}
		lines = append(lines, line{day: entry.OccurredAt.UTC().Truncate(24 * time.Hour), kind: kind, credits: entry.Credits})
	}
	for _, spend := range s.Spend {
		lines = append(lines, line{spend.Day, "spent", spend.Product, spend.KeyID, digits(spend.Calls), -spend.Credits})
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.day.Compare(b.day) })

	rows := [][]string{{"date", "type", "product", "key_id", "key_name", "calls", "credits", "balance"}}
	var balance int64
	for _, l := range lines {
		balance += l.credits
		rows = append(rows, []string{l.day.Format(time.DateOnly), l.kind, l.product, l.keyID, keyNames[l.keyID], l.calls, digits(l.credits), digits(balance)})
	}
	return append(rows, []string{month.AddDate(0, 1, -1).Format(time.DateOnly), "closing_balance", "", "", "", "", "", digits(balance)})
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// A cell can also start after a semicolon, at which some locales split a line.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@－＝＋＠])`)

// defuse keeps a spreadsheet from running a user's text as a formula.
func defuse(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }
