package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// maxRatio caps each row's part in the geometric mean.
const maxRatio = 10

// A score sums up one of our columns.
type score struct {
	rows, met, slower int
	logSum            float64
}

// judge counts a row and returns its cell. A missing figure makes ratio NaN.
func (s *score) judge(ratio, target float64) string {
	if math.IsNaN(ratio) {
		return "-"
	}
	s.rows++
	s.logSum += math.Log(min(ratio, maxRatio))
	if ratio < 1 {
		s.slower++
	}
	if ratio >= target {
		s.met++
	}
	return fmt.Sprintf("%.2fx %s", ratio, verdict(ratio >= target))
}

func (s score) String() string {
	return fmt.Sprintf("geometric mean %.2fx over %d rows (each capped at %dx); %d meet their target, %d are slower than the best peer",
		math.Exp(s.logSum/float64(s.rows)), s.rows, maxRatio, s.met, s.slower)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// number writes three significant digits, or all those before the point.
func number(v float64) string {
	if math.IsNaN(v) {
		return "-"
	}
	decimals := 0
	if v > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(v))))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// report prints the table, with a column for every peer if each is set, and
// then the summary.
func (c *contest) report(w io.Writer, rows []row, markdown, each bool) {
	var peers []string
	for _, who := range c.contenders {
		if each && !who.ours() {
			peers = append(peers, who.name)
		}
	}
	cells := [][]string{append([]string{"Row", "Go, µs", "C, µs", "Best peer, µs", "Target", "Go ratio", "C ratio"}, peers...)}
	var goScore, cScore score
	for _, r := range rows {
		if r.ceiling > 0 {
			continue
		}
		name, best := c.bestPeer(r)
		goTime, cTime := c.median(r, fromGo), c.median(r, fromC)
		target, cTarget := fmt.Sprintf("%gx", r.target), r.target
		if r.tiny {
			target, cTarget = fmt.Sprintf("%s (C %gx)", target, tinyTarget), tinyTarget
		}
		line := []string{
			r.name(), number(goTime), number(cTime), strings.TrimSpace(number(best) + " " + name),
			target, goScore.judge(best/goTime, r.target), cScore.judge(best/cTime, cTarget),
		}
		for _, p := range peers {
			line = append(line, number(c.median(r, p)))
		}
		cells = append(cells, line)
	}
	if len(cells) > 1 {
		writeTable(w, cells, markdown)
	}

	var lines []string
	if goScore.rows > 0 {
		lines = append(lines, "Go: "+goScore.String())
	}
	if cScore.rows > 0 {
		lines = append(lines, "C: "+cScore.String())
	}
	for _, line := range slices.Concat(lines, c.allocationLines(rows), c.ceilingLines(rows), c.linkLines(rows), c.notes) {
		fmt.Fprintf(w, "- %s\n", line)
	}
}

// strayAllocs is the most heap objects an operation that still count as none:
// the count covers the whole process, and the runtime makes a few of its own.
const strayAllocs = 0.01

func (c *contest) allocationLines(rows []row) []string {
	var counted int
	var allocating []string
	for _, r := range rows {
		figures := c.figures[entry{r.name(), fromGo}]
		if r.wall || r.ceiling > 0 || r.networked() || !r.steady() || len(figures) == 0 {
			continue
		}
		counted++
		if allocs := medianOf(figures, func(f figure) float64 { return f.allocs }); allocs > strayAllocs {
			allocating = append(allocating, fmt.Sprintf("%s in %s", number(allocs), r.name()))
		}
	}
	switch {
	case counted == 0:
		return nil
	case len(allocating) == 0:
		return []string{fmt.Sprintf("Allocations an operation, from Go: none in %d rows: %s", counted, verdict(true))}
	}
	return []string{fmt.Sprintf("Allocations an operation, from Go: %s: %s", strings.Join(allocating, ", "), verdict(false))}
}

func (c *contest) ceilingLines(rows []row) []string {
	var lines []string
	for _, r := range rows {
		for _, who := range c.contenders {
			if v := c.median(r, who.name); r.ceiling > 0 && !math.IsNaN(v) {
				lines = append(lines, fmt.Sprintf("%s, %s: %s %s, to stay under %g: %s",
					r.name(), who.name, number(v), r.unit, r.ceiling, verdict(v < r.ceiling)))
			}
		}
	}
	return lines
}

func writeTable(w io.Writer, cells [][]string, markdown bool) {
	if markdown {
		for _, line := range slices.Insert(cells, 1, slices.Repeat([]string{"---"}, len(cells[0]))) {
			fmt.Fprintf(w, "| %s |\n", strings.Join(line, " | "))
		}
	} else {
		columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, line := range cells {
			fmt.Fprintln(columns, strings.Join(line, "\t"))
		}
		columns.Flush()
	}
	fmt.Fprintln(w)
}
