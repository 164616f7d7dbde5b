package dryrun

import (
	"context"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Load implements sinks.Sink. It denies what the target's capabilities rule out, as the real sink would. It reads no
// stored row, so it cannot know which rows the target would refuse, nor which would lose against a later change.
func (s *Sink) Load(ctx context.Context, l sinks.Load, u state.Update) error {
	into := l.Seen
	if l.Rebuild != nil {
		into = l.Rebuild.Shadow
	}
	if err := sinks.CapabilitiesOf(s.Dialect()).CheckLoad(into, l); err != nil {
		return err
	}
	adds, latest, err := readParts(l)
	if err != nil {
		return err
	}
	if l.Sweep != nil && !l.Sweep.EvenAll {
		if hasRows, err := s.HasRows(ctx, l.Seen.Name); err != nil {
			return err
		} else if !hasRows {
			return sinks.ErrUntouched
		}
	}
	return s.write(&l.Seen, u, func(t *table) {
		replaces := l.ReplaceAll || l.Rebuild != nil
		if adds || replaces {
			t.hasRows = &adds
		}
		if replaces || t.latest == nil {
			t.latest = map[string]string{}
		}
		maps.Copy(t.latest, latest)
		if l.Truncate != "" && l.TruncatedShard == "" { // Other shards are taken to have rows.
			// The rows that the target has are taken to be older than a truncate that it has not loaded yet.
			maps.DeleteFunc(t.latest, func(_, at string) bool { return position.Wins(l.Truncate, at) })
			t.hasRows = new(len(t.latest) > 0)
		}
		if l.Rebuild != nil {
			t.Table = l.Rebuild.Shadow
			t.Name = l.Seen.Name
		}
	})
}

// readParts reports whether a load adds a row, and returns the position of each stream's last such row.
func readParts(l sinks.Load) (adds bool, latest map[string]string, _ error) {
	if l.Parts == nil {
		return false, nil, nil
	}
	latest = map[string]string{}
	for part, err := range l.Parts {
		if err != nil {
			return false, nil, err
		}
		adds = adds || slices.Contains(part.Batch.Deletes, false)
		column := slices.Index(part.Columns, l.Position)
		if l.Position == "" || column < 0 {
			continue
		}
		positions := part.Batch.Vectors[column]
		for row, deletes := range part.Batch.Deletes {
			if !deletes && !part.Skip[row] && !positions.Null(row) && len(positions.Bytes(row)) == position.Length {
				at := string(positions.Bytes(row))
				latest[position.StreamOf(at)] = at
			}
		}
	}
	return adds, latest, nil
}
