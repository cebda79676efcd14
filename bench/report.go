package main

import (
	"fmt"
	"math"
	"slices"
)

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// report prints the median of each figure. A share is taken within each round.
func report(connections int, cases []benchCase, results map[string][]result) {
	fmt.Printf("\n| Connections: %d | Per second | p50 ms | p99 ms | Yardstick | Share | Target | Resident MB | Bytes stored | Shed |\n", connections)
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, c := range cases {
		rounds := results[c.name]
		figure := func(format string, of func(round int) float64) string {
			values := make([]float64, len(rounds))
			for i := range values {
				values[i] = of(i)
			}
			if middle := median(values); middle > 0 && !math.IsInf(middle, 0) {
				return fmt.Sprintf(format, middle)
			}
			return ""
		}
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %s | %s | %s | %s |\n", c.name,
			figure("%.0f", func(i int) float64 { return rounds[i].rate }),
			figure("%.2f", func(i int) float64 { return rounds[i].p50Millis }),
			figure("%.1f", func(i int) float64 { return rounds[i].p99Millis }),
			figure("%.0f", func(i int) float64 { return rounds[i].yardstickRate }),
			figure("%.3f", func(i int) float64 { return rounds[i].rate / rounds[i].yardstickRate }),
			figure("%.2f", func(int) float64 { return c.target }),
			figure("%.0f", func(i int) float64 { return rounds[i].residentMB }),
			figure("%.0f", func(i int) float64 { return rounds[i].bytesEach }),
			figure("%.0f%%", func(i int) float64 { return 100 * float64(rounds[i].shed) / float64(rounds[i].answered+rounds[i].shed) }),
		)
	}
}
