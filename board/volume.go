package board

import "time"

// volumeWindow is the day, of UTC, in which [Config.BytesPerDay] is counted.
const volumeWindow = 24 * time.Hour

const (
	// rowBytes is a row's header and fixed columns, with its entry in the primary key.
	rowBytes = 256
	// entryBytes is an entry in one more index, whose pages may be half empty.
	entryBytes = 128
)

// storedBytes is no less than the disk that w takes, on average. Text is counted as
// if it did not compress, and two fifths more for the gaps that the worst sizes
// leave in a page.
func (w *write) storedBytes() int64 {
	text := len(w.Title) + len(w.Slug) + len(w.Text) + len(valueOr(w.Label, "")) + len(valueOr(w.Fingerprint, ""))
	total := rowBytes + text + text*2/5
	for _, indexed := range []bool{w.Public, w.ParentID != nil, w.CheckpointThrough != nil} {
		if indexed {
			total += entryBytes
		}
	}
	if w.Key != "" {
		total += rowBytes
	}
	return int64(total)
}
