package bigquery

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// dollarsPerTiB is the on-demand list price in the US.
const dollarsPerTiB = 6.25

// Estimate implements billing.Estimator.
func (s *sink) Estimate(ctx context.Context, tables []schema.Name) ([]string, error) {
	sizes := map[schema.Name]int64{}
	for _, name := range tables {
		name = evolution.TableFor(s.dialect, name)
		if _, seen := sizes[name]; seen || name.Schema == "" {
			continue
		}
		found, err := s.metadata(ctx, name)
		if err != nil {
			return nil, err
		}
		sizes[name] = 0
		if found != nil {
			sizes[name] = found.NumBytes
		}
	}
	return s.estimate(sizes), nil
}

func (s settings) estimate(sizes map[schema.Name]int64) []string {
	// A batch is billed for its mark and its rows. One that merges in order also reads the table and its notes, and adds
	// to those.
	const cheapestBatch, dearestBatch = 2 * minBill, 5 * minBill
	tables := max(len(sizes), 1)
	batches := int64(min(tables*int(day/time.Minute), s.loadsPerDay))
	notes := []string{
		fmt.Sprintf("the daily bill, at $%.2f a TiB, for a batch each minute in every table (%d known): %s to %s for %s batches, "+
			"besides the rows' own size", dollarsPerTiB, len(sizes), dollars(batches*cheapestBatch), dollars(batches*dearestBatch),
			humanize.Comma(batches)),
		fmt.Sprintf("merges into tables above %s add up to about %s a day, which is bytes_per_day (%s)",
			humanize.IBytes(minBill), dollars(s.bytesPerDay), humanize.IBytes(uint64(s.bytesPerDay))),
	}
	var largest schema.Name
	large := 0
	for name, size := range sizes {
		if size > minBill {
			large++
		}
		if size > sizes[largest] || (size == sizes[largest] && name.String() < largest.String()) {
			largest = name
		}
	}
	hours := day.Hours() * float64(sizes[largest]) * float64(large) / float64(s.bytesPerDay)
	if hours > time.Minute.Hours() {
		notes = append(notes, fmt.Sprintf("if they all merge, rows wait up to %s for %s, the largest table (%s): "+
			"raise bytes_per_day to shorten that", span(hours), largest, humanize.IBytes(uint64(sizes[largest]))))
	}
	return notes
}

func dollars(bytes int64) string { return fmt.Sprintf("$%.2f", float64(bytes)/(1<<40)*dollarsPerTiB) }

func span(hours float64) string {
	if hours < 2 {
		return fmt.Sprintf("%.0f min", hours*time.Hour.Minutes())
	}
	return fmt.Sprintf("%.0f h", hours)
}
