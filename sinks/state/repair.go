package state

import (
	"time"

	"github.com/driftgate/driftgate/schema"
)

// Repairs is the prefix of every table's Repair.
const Repairs = "repair/"

// RepairKey is the key of a table's Repair.
func RepairKey(name schema.Name) string { return Repairs + TableID(name) }

// Repair says why a table may differ from its source. It is a record of its own, because an older release that
// rewrites a Table drops the fields that it does not know. It is only ever written together with its Table.
type Repair struct {
	Table  schema.Name `json:"table"`
	Doubts []Doubt     `json:"doubts,omitempty"`
}

// Doubt is one entry of a table's needs_snapshot.
type Doubt struct {
	// ID tells one cause from another. A cause that comes again adds no second entry.
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Latest is the last record that gave rise to it.
	Latest Position `json:"latest"`
}
