package sandbox

// Totals are the sandbox's own books.
type Totals struct {
	// Pages counts the pages ever opened, and OpenPages those that can be paid now.
	Pages     int `json:"pages"`
	OpenPages int `json:"open_pages"`
	// NetMinor is what the seller holds, by the account that the payment's
	// metadata names. An account that has never paid is left out.
	NetMinor map[string]int64 `json:"net_minor"`
	// Reads and Writes count the API's calls since the start, failed ones too.
	Reads  int `json:"reads"`
	Writes int `json:"writes"`
	// Stalled counts the slow replies that are waiting.
	Stalled int `json:"stalled"`
}

// Totals adds up all payments.
func (s *Sandbox) Totals() Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	totals := Totals{Pages: len(s.payments), NetMinor: map[string]int64{}, Reads: s.reads, Writes: s.writes, Stalled: int(s.stalled.Load())}
	for token := range s.payments {
		p, _ := s.find(token)
		if p.Status == pageOpen {
			totals.OpenPages++
		}
		if p.Paid {
			totals.NetMinor[p.Metadata["forum_account"]] += p.netMinor()
		}
	}
	return totals
}
