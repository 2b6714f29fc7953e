package console

import (
	"cmp"
	"slices"
)

// chart is a bar chart, and the table that says the same.
type chart struct {
	// Category and Measure head the table's columns.
	Title, Category, Measure string
	LabelEvery               int
	Points                   []point
}

type point struct {
	Label string
	Value int64
	Text  string
}

// bar is placed in percent of the picture, which lets it stretch while its text keeps its size.
type bar struct {
	point
	X, Y, Width, Height, Middle float64
	Labelled                    bool
}

// The plot lies between these heights, as the "chart" template's lines do.
const plotTop, plotBottom = 14.0, 86.0

// Peak is the highest point.
func (c chart) Peak() point {
	return slices.MaxFunc(c.Points, func(a, b point) int { return cmp.Compare(a.Value, b.Value) })
}

// Bars lays the points out.
func (c chart) Bars() []bar {
	slot, peak := 100/float64(len(c.Points)), float64(max(c.Peak().Value, 1))
	bars := make([]bar, len(c.Points))
	for i, p := range c.Points {
		height, left := (plotBottom-plotTop)*float64(p.Value)/peak, slot*float64(i)
		if p.Value > 0 {
			height = max(height, 1) // a little must not look like nothing
		}
		bars[i] = bar{p, left + slot*0.18, plotBottom - height, slot * 0.64, height, left + slot/2, (len(bars)-1-i)%c.LabelEvery == 0}
	}
	return bars
}
