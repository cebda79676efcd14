package ledger

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/requestid"
)

var sampleRecords = []record{
	{Call: Call{
		Subject: Subject{RequestID: requestid.ID{Micros: 1000, Random: 1<<45 - 1}, AccountID: "a", KeyID: "k", Product: "p", Item: "i", PricingVersion: "v"},
		Status:  200, Outcome: apitypes.OK, Quantities: []Quantity{{Name: "n", Count: 300}}, Estimated: true, Price: Price{Credits: 2, Millionths: 5},
	}, granted: 1},
	{Call: Call{Subject: Subject{RequestID: requestid.ID{Micros: 999}, AccountID: "a"}}, supplement: true},
	{Call: Call{Subject: Subject{RequestID: requestid.ID{Micros: 999, Random: 1}, AccountID: "a"}}, supplement: true},
}

// samplePage is stored in databases, and must be read the same for good.
const samplePage = "01" + "0010016b017001690176026f6bc80101016e" + "d00f" + "ffffffffff1f" + "020501" + "ac02" +
	"010700000000000002" + "01" + "000000000000" + "000000" + "01" + "00" + "010000000000" + "000000"

func unpack(page []byte) (records []record, err error) {
	err = readPage("a", page, func(r *record) {
		kept := *r
		kept.Quantities = slices.Clone(r.Quantities)
		records = append(records, kept)
	})
	return records, err
}

func pack(records []record) []byte {
	var w pageWriter
	for i := range records {
		w.add(&records[i])
	}
	return w.page
}

func TestPageFormat(t *testing.T) {
	page := pack(sampleRecords)
	assert.Equal(t, samplePage, hex.EncodeToString(page))
	records, err := unpack(page)
	require.NoError(t, err)
	assert.Equal(t, sampleRecords, records)
}

// Any bytes are either refused, or are records that pack and unpack unchanged.
func FuzzPage(f *testing.F) {
	page := pack(sampleRecords)
	for i := range page {
		f.Add(page[:i+1])
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		records, err := unpack(page)
		if err != nil {
			return
		}
		again, err := unpack(pack(records))
		require.NoError(t, err)
		require.Equal(t, records, again)
	})
}
