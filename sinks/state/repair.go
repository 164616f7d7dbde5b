package state

import (
	"slices"
	"time"

	"github.com/driftgate/driftgate/schema"
)

// Repairs is the prefix of every table's Repair.
const Repairs = "repair/"

// RepairKey is the key of a table's Repair.
func RepairKey(name schema.Name) string { return Repairs + TableID(name) }

// Repair says why a table may differ from its source, and how far a resync has come. It is a record of its own, because
// an older release that rewrites a Table drops the fields that it does not know. It is only ever written together with
// its Table.
type Repair struct {
	Table  schema.Name `json:"table"`
	Doubts []Doubt     `json:"doubts,omitempty"`
	Resync *Resync     `json:"resync,omitempty"`
	// Swept is the Begin of the latest resync that has deleted the rows which its snapshot lacked.
	Swept Offsets `json:"swept,omitempty"`
}

// Doubt is one entry of a table's needs_snapshot.
type Doubt struct {
	// ID tells one cause from another. A cause that comes again adds no second entry.
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Latest is the last record that gave rise to it.
	Latest Position `json:"latest"`
	// Outlasts is the ID of a resync that began too early to clear it.
	Outlasts string `json:"outlasts,omitempty"`
}

// Offset is a place in a partition.
type Offset struct {
	Partition
	At int64 `json:"at"`
}

// Offsets has at most one Offset for each partition.
type Offsets []Offset

// Of returns the offset in a partition, or 0 and false.
func (all Offsets) Of(p Partition) (int64, bool) {
	i := slices.IndexFunc(all, func(o Offset) bool { return o.Partition == p })
	if i < 0 {
		return 0, false
	}
	return all[i].At, true
}
