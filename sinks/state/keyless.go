package state

// Keyless is what a lane remembers of the changes that it has loaded into a table without a key, so that those which
// come a second time are noticed. Its times are Kafka's, in milliseconds, unless they say otherwise.
type Keyless struct {
	// Resets is that of the lane. What was remembered before a reset says nothing of the table.
	Resets int `json:"resets,omitempty"`
	// Recent has some of the latest changes, in order of offset.
	Recent []LoadedChange `json:"recent,omitempty"`
	// PlaceFrom is the first offset of the latest changes that share one place in the source's log, and Place a
	// checksum of that place.
	Place     uint64 `json:"place,omitempty"`
	PlaceFrom int64  `json:"place_from,omitempty"`
	// Emptied counts the times that a snapshot had found the table emptied, when Sources began. That is by the source
	// table's full name.
	Emptied int                     `json:"emptied,omitempty"`
	Sources map[string]LoadedSource `json:"sources,omitempty"`
}

// LoadedChange is one row that a change has added or removed.
type LoadedChange struct {
	// Sum is a checksum of the row's values, its source, and the change's time and place there.
	Sum    uint64 `json:"sum"`
	Offset int64  `json:"offset"`
	Sent   int64  `json:"sent"`
	// Edge says that the change is next to a pause in its partition, or at either end of a batch.
	Edge bool `json:"edge,omitempty"`
}

// LoadedSource sums up what has loaded of one source table.
type LoadedSource struct {
	// Change is the earliest change that is no snapshot's row, and Read the latest that is one.
	Change Moment `json:"change,omitzero"`
	Read   Moment `json:"read,omitzero"`
	// Snapshot is a checksum of the place in the source's log that a snapshot's rows share.
	Snapshot uint64 `json:"snapshot,omitempty"`
	// First and Last say that a row was marked as a snapshot's first or last.
	First bool `json:"first,omitempty"`
	Last  bool `json:"last,omitempty"`
}

// Moment is when the source made a change, in microseconds, and when Kafka got it.
type Moment struct {
	Made int64 `json:"made"`
	Sent int64 `json:"sent"`
}
