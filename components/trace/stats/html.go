package stats

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed report.html
var page string

func (r *report) writeHTML(w io.Writer) error {
	t, err := template.New("report").Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

// Slow reports whether the others waited for the rank.
func (r *report) Slow(k rank) bool { return r.WaitedFor != nil && *r.WaitedFor == k.Rank }

// Cells returns the traffic in the compact form that the page's script reads.
func (r *report) Cells() [][5]float64 {
	cells := make([][5]float64, len(r.Traffic))
	for i, f := range r.Traffic {
		cells[i] = [5]float64{
			float64(f.From), float64(f.To), float64(f.Bytes + f.OtherBytes), float64(f.Messages), float64(f.Waiting),
		}
	}
	return cells
}
