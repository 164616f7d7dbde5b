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

// Resync is a repair by a snapshot. It waits for the snapshot until Whole is set, then for the table to load up to
// Ends, and is removed in the commit that deletes the rows which the snapshot lacks.
type Resync struct {
	ID       string    `json:"id"`
	Pipeline string    `json:"pipeline"`
	By       string    `json:"by"`
	Since    time.Time `json:"since"`
	// Sources are the source tables that feed the table. Each needs a snapshot.
	Sources []Collection `json:"sources"`
	// Begin is where the partitions of the table's topics ended when it began, and Notifications the same for
	// Debezium's notification topic.
	Begin         Offsets `json:"begin"`
	Notifications Offsets `json:"notifications,omitempty"`
	// Blocking says that the signal asks for a blocking snapshot, and Signalled that driftgate has sent it.
	Blocking  bool `json:"blocking,omitempty"`
	Signalled bool `json:"signalled,omitempty"`
	// Obstacle is why a snapshot has not ended it, as last reported.
	Obstacle string `json:"obstacle,omitempty"`

	// Whole says how the snapshot is known to be all in the topic, and Ends where the partitions ended then.
	Whole string  `json:"whole,omitempty"`
	Ends  Offsets `json:"ends,omitempty"`
	// Hold asks a person whether to delete on the strength of a snapshot without rows.
	Hold *Hold `json:"hold,omitempty"`

	// Failure is why it will never delete anything, and Reported says that a report has told so.
	Failure  string `json:"failure,omitempty"`
	Reported bool   `json:"reported,omitempty"`
}

// Collection is a source table as Debezium's signals and notifications name it.
type Collection struct {
	Connector string `json:"connector"` // its topic.prefix
	Name      string `json:"name"`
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
