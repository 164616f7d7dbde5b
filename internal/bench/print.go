package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

func median(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }

func (l line) ratios() (all []float64) {
	for i := range l.ours {
		all = append(all, l.ours[i]/l.theirs[i])
	}
	return all
}

func (l line) missed() bool { return median(l.ratios()) < l.goal }

func printRatios(lines []line) {
	fmt.Print("| Work | Baseline | Rows/s | Baseline's | Ratio | Range | Goal |\n|---|---|---|---|---|---|---|\n")
	thousands := func(rates []float64) string { return humanize.Comma(int64(math.Round(median(rates)/1000)) * 1000) }
	for _, l := range lines {
		ratios, goal := l.ratios(), ""
		if l.goal > 0 {
			goal = fmt.Sprint(l.goal)
		}
		if l.missed() {
			goal += ", **missed**"
		}
		fmt.Printf("| %s%s | %s | %s | %s | **%.2f** | %.2f–%.2f | %s |\n",
			l.work, l.note, l.baseline, thousands(l.ours), thousands(l.theirs), median(ratios), slices.Min(ratios), slices.Max(ratios), goal)
	}
}

// chart draws a bar from 1 to each ratio that has a goal, on a logarithmic axis.
func chart(lines []line) []byte {
	const width, left, top, pitch, perDoubling = 1000, 520, 34, 22, 64
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return l.goal == 0 })
	x := func(ratio float64) float64 { return left + perDoubling*math.Log2(max(ratio, 0.25)/0.25) }
	bottom := top + pitch*len(lines)
	out := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/><text x="%d" y="18">times the baseline's rate; the black mark is the goal</text>`+"\n", width, bottom+24, left)
	for ratio := 0.25; ratio <= 16; ratio *= 2 {
		out = fmt.Appendf(out, `<path d="M%.0[1]f %[2]dV%[3]d" stroke="#ccc"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%[5]g×</text>`+"\n", x(ratio), top-4, bottom, bottom+16, ratio)
	}
	for i, l := range lines {
		ratio, y, colour := median(l.ratios()), top+pitch*i, "#2f7ed8"
		if l.missed() {
			colour = "#d9822b"
		}
		label := html.EscapeString(strings.ReplaceAll(l.work+" / "+l.baseline, "`", ""))
		out = fmt.Appendf(out, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%.0f" y="%d" width="%.0f" height="14" fill="%s"/>`,
			left-12, y+11, label, min(x(1), x(ratio)), y, max(math.Abs(x(ratio)-x(1)), 2), colour)
		out = fmt.Appendf(out, `<path d="M%.0f %dv18" stroke="black" stroke-width="2"/><text x="%.0f" y="%d">%.2f</text>`+"\n", x(l.goal), y-2, max(x(1), x(ratio), x(l.goal))+6, y+11, ratio)
	}
	return append(out, "</svg>\n"...)
}
