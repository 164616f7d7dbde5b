package evolution

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
)

// Input is all that a plan depends on.
type Input struct {
	Columns []schema.Column // the source's
	Key     []string        // the source columns to merge by; none when appending
	Pinned  []string        // other source columns that the strategy reads
	// Managed are nullable columns that driftgate fills itself, such as a timestamp's offset.
	Managed []schema.Column

	// Layout, by source or managed column, is for a table that has to be made.
	Layout schema.Layout

	Target schema.Table
	// Expected says that the table has been loaded before, so it must still be there.
	Expected bool
	// Shared says that other sources feed it too, so it may have columns that this one lacks.
	Shared bool
	// Excluded reports whether a target column is none of our business. It may be nil.
	Excluded func(column string) bool

	History *History // nil at first contact
	// Older says that History came from a later schema than Columns.
	// An older schema cannot drop, narrow or tighten.
	Older bool
	// Partial says that Columns may be only some of the source's, so that no other counts as dropped.
	Partial bool

	Policy  Policy
	Dialect Dialect
}

// History is the newest schema that was accepted from one source. It is stored in the target.
type History struct {
	Columns []Accepted `json:"columns"`
	Key     []string   `json:"key,omitempty"` // by target column
}

// Accepted is a source column and where it lands.
type Accepted struct {
	Source    string       `json:"source"`
	Target    string       `json:"target"`
	Generated string       `json:"generated,omitempty"` // takes its values in Target's place
	Type      schema.Type  `json:"type"`                // as the target stores it
	Declared  *schema.Type `json:"declared,omitempty"`  // as the source has it, if that holds less
	Nullable  bool         `json:"nullable,omitempty"`
	Relaxed   bool         `json:"relaxed,omitempty"` // required, and added as nullable
	Lossy     bool         `json:"lossy,omitempty"`
	// ID and Aliases lead an older schema's column to this one.
	ID      string   `json:"id,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
}

// HistoryOf takes a table's columns for what its source sent last.
func HistoryOf(table schema.Table, policy Policy) *History {
	var h History
	for _, c := range table.Columns {
		if !policy.framework(c.Name) {
			h.Columns = append(h.Columns, Accepted{Source: c.Name, Target: c.Name, Type: c.Type, Nullable: c.Nullable})
		}
	}
	return &h
}

func (h *History) find(match func(Accepted) bool) *Accepted {
	if h == nil {
		return nil
	}
	if i := slices.IndexFunc(h.Columns, match); i >= 0 {
		return &h.Columns[i]
	}
	return nil
}

func (h *History) fromSource(name string) *Accepted {
	return h.find(func(a Accepted) bool { return a.Source == name })
}

// Named finds a source's column by its name, in any letter case, or else by a former name.
func (h *History) Named(name string) *Accepted {
	return cmp.Or(h.fromSource(name), h.find(func(a Accepted) bool { return strings.EqualFold(a.Source, name) }), h.formerly(name))
}

// SourceKey is Key by the source's names.
func (h *History) SourceKey() (key []string) {
	for _, target := range h.Key {
		if a := h.intoTarget(target); a != nil {
			key = append(key, a.Source)
		}
	}
	return key
}

func (h *History) formerly(name string) *Accepted {
	return h.find(func(a Accepted) bool { return slices.Contains(a.Aliases, name) })
}

func (h *History) intoTarget(name string) *Accepted {
	return h.find(func(a Accepted) bool { return a.Target == name })
}
