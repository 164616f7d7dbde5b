package state

import (
	"time"

	"github.com/driftgate/driftgate/schema"
)

// Resyncs is the prefix of an index with the name of each table whose Resync has work left. A daemon polls it, so
// that it need not read every Repair.
const Resyncs = "resync/"

// ResyncKey is the key of a table's entry under Resyncs.
func ResyncKey(name schema.Name) string { return Resyncs + TableID(name) }

// Resync is a repair by a snapshot. It waits for the snapshot until Whole is set, then for the table to load up to
// Ends, and is removed in the commit that deletes the rows which the snapshot lacks.
type Resync struct {
	ID       string    `json:"id"`
	Pipeline string    `json:"pipeline"`
	By       string    `json:"by"`
	Since    time.Time `json:"since"`
	// Sources are the source tables that feed the table. Each needs a snapshot.
	Sources []SourceTable `json:"sources"`
	// Begin is where the partitions of the table's topics ended when it began, and Laneless has those of them in
	// which the table had no lane then.
	Begin    Offsets     `json:"begin"`
	Laneless []Partition `json:"laneless,omitempty"`
	// Rows counts the rows that the table's lanes had loaded then, and Unpositioned those of them without a position.
	Rows         int64 `json:"rows"`
	Unpositioned int64 `json:"unpositioned,omitempty"`

	// NotificationTopic is Debezium's, if one was configured, and Notifications where its partitions ended.
	NotificationTopic string  `json:"notification_topic,omitempty"`
	Notifications     Offsets `json:"notifications,omitempty"`
	// Blocking says that the signal asks for a blocking snapshot, and Unsent that driftgate has yet to send it.
	Blocking bool `json:"blocking,omitempty"`
	Unsent   bool `json:"unsent,omitempty"`
	// Obstacle is what keeps it from ending, as last reported.
	Obstacle string `json:"obstacle,omitempty"`

	// Whole says how the snapshot is known to be whole, since WholeAt. Vouched means that a person has said so.
	Whole   string    `json:"whole,omitempty"`
	WholeAt time.Time `json:"whole_at,omitzero"`
	Vouched bool      `json:"vouched,omitempty"`
	// Ends is where the partitions ended once all of the snapshot was in them.
	Ends Offsets `json:"ends,omitempty"`
	// Hold asks a person whether to delete on the strength of a doubtful snapshot, of which HeldAt rows had loaded.
	Hold   *Hold `json:"hold,omitempty"`
	HeldAt int64 `json:"held_at,omitempty"`

	// Failure is why it will never delete anything.
	Failure string `json:"failure,omitempty"`
}

// SourceTable is a table of a change stream's source.
type SourceTable struct {
	Database Database    `json:"database,omitzero"`
	Name     schema.Name `json:"name"`
}

// Is reports whether both may be the same table. The database is not known of one that an earlier release stored.
func (t SourceTable) Is(other SourceTable) bool {
	return t.Name == other.Name && !t.Database.Differs(other.Database)
}

// Snapshots is what one lane has loaded of the snapshots of one source table.
type Snapshots struct {
	Source SourceTable `json:"source"`
	// During has the rows at or after the Begin of the resync with this ID, and Before all others.
	Resync string       `json:"resync,omitempty"`
	Before SnapshotRows `json:"before,omitzero"`
	During SnapshotRows `json:"during,omitzero"`
}

// For returns the same rows, divided by the resync with that ID. It must be the latest resync.
func (s Snapshots) For(resync string) Snapshots {
	if s.Resync == resync {
		return s
	}
	return Snapshots{Source: s.Source, Resync: resync, Before: s.Before.Plus(s.During)}
}

// SnapshotRows sums up some rows of snapshots. Its times are the source's, in microseconds, or 0 for no such row.
type SnapshotRows struct {
	Count int64 `json:"count"`
	// Incremental says that some are of an incremental snapshot.
	Incremental bool `json:"incremental,omitempty"`
	// Latest is the time of the latest row that is not of an incremental snapshot, which has no markers.
	Latest int64 `json:"latest,omitempty"`
	// First and Last are the times of the latest rows that were marked as a snapshot's first and last.
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
}

// Plus returns the sum of both.
func (r SnapshotRows) Plus(other SnapshotRows) SnapshotRows {
	return SnapshotRows{
		Count: r.Count + other.Count, Incremental: r.Incremental || other.Incremental,
		Latest: max(r.Latest, other.Latest), First: max(r.First, other.First), Last: max(r.Last, other.Last),
	}
}

// Horizons is the prefix of every table's Horizon.
const Horizons = "horizon/"

// HorizonKey is the key of a table's Horizon.
func HorizonKey(name schema.Name) string { return Horizons + TableID(name) }

// Horizon says which of the positions that a sink remembers for a table may be forgotten next.
type Horizon struct {
	// Before is where the table's partitions ended at the time Since.
	Before Offsets   `json:"before"`
	Since  time.Time `json:"since"`
	// Await is where they ended a day or more later. The table must load up to there first.
	Await Offsets `json:"await,omitempty"`
	// Forgotten is the Before of the last time.
	Forgotten Offsets `json:"forgotten,omitempty"`
}
