package main

import (
	"fmt"
	"math"
	"strings"
)

type series struct{ figure, label, colour string }

const (
	panelWidth, panelHeight = 420, 270
	left, right, top, foot  = 50, 110, 40, 45
	mostPods                = 150_000
)

// plot draws memory and latency against cluster size, as SVG.
func (r results) plot() string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11" fill="#333">
<title>Peak memory and latency against the number of pods</title>
<rect width="100%%" height="100%%" fill="#fff"/>
`, 2*panelWidth, panelHeight)
	r.panel(&svg, 0, "Peak memory, MiB",
		series{"reseat peak", "reseat", "#0b62c4"}, series{"floor start peak", "bare cache", "#777"}, series{"peer peak", "peer", "#b3261e"})
	r.panel(&svg, panelWidth, "Taint to first eviction, ms",
		series{"passes latency p99", "p99, full passes", "#b45f06"}, series{"reseat latency p99", "p99", "#0b62c4"},
		series{"reseat latency p50", "median", "#777"})
	return svg.String() + "</svg>\n"
}

func (r results) panel(svg *strings.Builder, offset int, title string, lines ...series) {
	highest := 1.0
	for _, s := range shapes {
		for _, line := range lines {
			if s.standard {
				highest = max(highest, r[s.name][line.figure])
			}
		}
	}
	tick := math.Pow(10, math.Floor(math.Log10(highest/1.5)))
	x := func(pods int) int { return offset + left + pods*(panelWidth-left-right)/mostPods }
	y := func(value float64) int {
		return panelHeight - foot - int(value/(math.Ceil(highest/tick)*tick)*(panelHeight-top-foot))
	}
	text := func(x, y int, attributes, words string) {
		fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, words)
	}

	text(x(0), top-18, `font-size="13" font-weight="bold"`, title)
	for value := 0.0; value < highest+tick; value += tick {
		fmt.Fprintf(svg, "<path d=\"M%d %dH%d\" stroke=\"#e3e3e3\"/>\n", x(0), y(value), x(mostPods))
		text(x(0)-6, y(value)+4, `text-anchor="end"`, format(value))
	}
	for pods := 0; pods <= mostPods; pods += mostPods / 5 {
		text(x(pods), y(0)+16, `text-anchor="middle"`, fmt.Sprint(pods/1000))
	}
	text(x(mostPods/2), y(0)+34, `text-anchor="middle"`, "thousands of pods")

	legend := top
	for _, line := range lines {
		var points []string
		for _, s := range shapes {
			if value, ok := r[s.name][line.figure]; ok && s.standard {
				points = append(points, fmt.Sprintf("%d,%d", x(s.pods()), y(value)))
				fmt.Fprintf(svg, "<circle cx=\"%d\" cy=\"%d\" r=\"3\" fill=\"%s\"/>\n", x(s.pods()), y(value), line.colour)
			}
		}
		if len(points) > 0 {
			fmt.Fprintf(svg, "<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n", strings.Join(points, " "), line.colour)
			legend += 16
			text(x(mostPods)+10, legend, `fill="`+line.colour+`"`, "● "+line.label)
		}
	}
}
