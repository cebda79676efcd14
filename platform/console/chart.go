package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/ledger"
	"forum.bot/forum/platform"
)

const (
	// colours is how many the stylesheet has. Cheaper products share the last.
	colours      = 6
	maxGridSteps = 5
	labelEvery   = 7
	// barWidth is the part of a day's slot that its bar fills.
	barWidth = 0.7
)

// chart is spend by day, stacked by product. Positions are percentages of the
// plot, so that it fits any screen while its text keeps its size.
type chart struct {
	// Products are costliest first, which is their order in each column.
	Products []series
	Columns  []column
	Grid     []gridLine
	Total    tally
}

type tally struct{ Calls, Credits int64 }

func (t *tally) add(calls, credits int64) { t.Calls, t.Credits = t.Calls+calls, t.Credits+credits }

type series struct {
	Title  string
	Colour int
	tally

	slug string
}

type column struct {
	Day                 time.Time
	Credits             int64
	Left, Width, Middle percent
	Labelled            bool
	// Blocks has one for each product, even if it cost nothing.
	Blocks []block
}

type block struct {
	Title       string
	Colour      int
	Credits     int64
	Top, Height percent
}

type gridLine struct {
	Label string
	Top   percent
}

// percent is a fraction that prints as an SVG length.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p)*100, 'f', 2, 64) + "%" }

func newChart(activity platform.Activity, listings []catalogue.Listing) chart {
	c := chart{Products: rankProducts(activity.Days, listings)}
	for i := range platform.UsageDays {
		c.Columns = append(c.Columns, newColumn(activity.Since, i, c.Products))
	}
	var tallest int64
	for _, total := range activity.Days {
		// A node whose clock is ahead can have booked tomorrow already.
		col := &c.Columns[min(int(total.Day.Sub(activity.Since).Hours()/24), len(c.Columns)-1)]
		col.Blocks[slices.IndexFunc(c.Products, func(s series) bool { return s.slug == total.Product })].Credits += total.Credits
		col.Credits += total.Credits
		tallest = max(tallest, col.Credits)
		c.Total.add(total.Calls, total.Credits)
	}
	c.scaleTo(tallest)
	return c
}

// scaleTo lays out the grid and the blocks, under the first grid line that clears tallest.
func (c *chart) scaleTo(tallest int64) {
	step := gridStep(tallest)
	steps := max(1, (tallest+step-1)/step)
	for i := range steps + 1 {
		c.Grid = append(c.Grid, gridLine{Label: abbreviate(i * step), Top: 1 - percent(i)/percent(steps)})
	}
	for _, col := range c.Columns {
		stack(col.Blocks, steps*step)
	}
}

func rankProducts(days []ledger.DayTotal, listings []catalogue.Listing) []series {
	bySlug := map[string]series{}
	for _, total := range days {
		s := bySlug[total.Product]
		s.slug, s.Title = total.Product, total.Product
		s.add(total.Calls, total.Credits)
		bySlug[s.slug] = s
	}
	ranked := slices.SortedFunc(maps.Values(bySlug), func(a, b series) int {
		return cmp.Or(cmp.Compare(b.Credits, a.Credits), cmp.Compare(a.slug, b.slug))
	})
	for i := range ranked {
		ranked[i].Colour = min(i, colours-1)
		// A product that has left the catalogue goes by its slug.
		if at := slices.IndexFunc(listings, func(l catalogue.Listing) bool { return l.Slug == ranked[i].slug }); at >= 0 {
			ranked[i].Title = listings[at].Title
		}
	}
	return ranked
}

func newColumn(since time.Time, i int, products []series) column {
	const slot = 1.0 / platform.UsageDays
	middle := (percent(i) + 0.5) * slot
	col := column{
		Day: since.AddDate(0, 0, i), Middle: middle, Left: middle - slot*barWidth/2, Width: slot * barWidth,
		Labelled: (platform.UsageDays-1-i)%labelEvery == 0,
	}
	for _, product := range products {
		col.Blocks = append(col.Blocks, block{Title: product.Title, Colour: product.Colour})
	}
	return col
}

// stack piles blocks up from the baseline of a plot whose top stands for ceiling.
func stack(blocks []block, ceiling int64) {
	top := percent(1)
	for i := range blocks {
		blocks[i].Height = percent(blocks[i].Credits) / percent(ceiling)
		top -= blocks[i].Height
		blocks[i].Top = top
	}
}

// gridStep returns the credits between grid lines: 1, 2 or 5 times a power of ten.
func gridStep(tallest int64) int64 {
	needed, power := (tallest+maxGridSteps-1)/maxGridSteps, int64(1)
	for 5*power < needed {
		power *= 10
	}
	switch {
	case needed <= power:
		return power
	case needed <= 2*power:
		return 2 * power
	}
	return 5 * power
}

// abbreviate writes a round number in the few characters that an axis has room for.
func abbreviate(n int64) string {
	scaled, suffix := float64(n), ""
	for _, next := range []string{"k", "M", "B", "T"} {
		if scaled >= 1000 {
			scaled, suffix = scaled/1000, next
		}
	}
	return strconv.FormatFloat(scaled, 'f', -1, 32) + suffix
}
