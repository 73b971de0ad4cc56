package main

import (
	"fmt"
	"strings"
)

const (
	chartWidth = 760
	labelWidth = 230
	barsWidth  = 330
	rowHeight  = 40
	headHeight = 44
)

var caseLabels = strings.NewReplacer(
	"KeyedParallel/", "Decision on two cores, ", "Keyed/", "Decision, ", "/", ", ", "net_http", "net/http",
	"900000_", "900,000 ", "10000_", "10,000 ", "1_keys", "one key", "built_in", "built in", "echo5", "echo v5", "fiber3", "fiber v3",
)

// drawChart draws a pair of bars for each comparison, all to one scale.
func drawChart(comparisons []comparison) []byte {
	longest := 0.0
	for _, c := range comparisons {
		longest = max(longest, c.ours.ns, c.peers[0].ns)
	}
	height := headHeight + rowHeight*len(comparisons)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="12" y="24" font-size="14" font-weight="bold">Time added to a request: Penstock and the fastest Go peer</text>
`, chartWidth, height)
	for i, c := range comparisons {
		top := headHeight + i*rowHeight
		svg = fmt.Appendf(svg, "<text x=\"12\" y=\"%d\">%s</text>\n", top+18, caseLabels.Replace(c.name))
		for j, bar := range []figure{c.ours, c.peers[0]} {
			y, width := top+j*15, barsWidth*bar.ns/longest
			svg = fmt.Appendf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"13\" fill=\"%s\"/>\n", labelWidth, y, width, []string{"#0969da", "#afb8c1"}[j])
			svg = fmt.Appendf(svg, "<text x=\"%.1f\" y=\"%d\" font-size=\"11\">%.0f ns, %s</text>\n", labelWidth+width+6, y+11, bar.ns, caseLabels.Replace(bar.contender))
		}
		svg = fmt.Appendf(svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\" font-weight=\"bold\">%.1fx</text>\n", chartWidth-14, top+18, median(c.ratios()))
	}
	return append(svg, "</svg>\n"...)
}
