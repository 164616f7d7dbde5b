package events

import "time"

// These are the outcomes of a DriftReport.
const (
	Created   = "created"
	Applied   = "applied"
	Held      = "held"
	Released  = "released"
	Recreated = "recreated"
	Noted     = "noted"
)

// DriftReport describes one decision about one table. It is delivered at least once, so deduplicate by ID. It never
// contains a row's values or a secret.
type DriftReport struct {
	Version  int               `json:"version"`
	ID       string            `json:"id"`
	Time     time.Time         `json:"time"`
	Pipeline string            `json:"pipeline"`
	Labels   map[string]string `json:"labels"`
	Table    string            `json:"table"`
	Dialect  string            `json:"dialect"`
	Outcome  string            `json:"outcome"`
	// Cause says, in a held report, which kind of hold it is. A noted report may have log_truncated, needs_snapshot,
	// or a step of a resync: resync_began, resync_waiting, resync_finished, resync_failed or resync_cancelled.
	Cause  string `json:"cause,omitempty"`
	Reason string `json:"reason,omitempty"`
	// RefreshRequired asks the producer for a full refresh, which will release the hold or clear needs_snapshot.
	RefreshRequired bool   `json:"refresh_required"`
	Origin          Origin `json:"origin"`
	// Skipped is the range of the table's records, in Origin's partition, that will never be loaded.
	Skipped *Range   `json:"skipped,omitempty"`
	Changes []Change `json:"changes"`
	// DDL is the SQL that ran. In a held report, it is the safe SQL that has not run yet.
	DDL []string `json:"ddl"`
	// NextSteps are alternative ways to release a hold. Each is a command, a line of settings for sink.options, SQL,
	// or a comment that starts with "#".
	NextSteps []string `json:"next_steps"`
	// NextStepEffects says, for each of NextSteps, what it does to the table's rows. It is empty for a comment.
	NextStepEffects []string `json:"next_step_effects,omitempty"`
	Drift           Drift    `json:"drift"`
}

// Origin is the record that led to a decision.
type Origin struct {
	Topic         string `json:"topic"`
	Partition     int32  `json:"partition"`
	Offset        int64  `json:"offset"`
	Subject       string `json:"subject,omitempty"`
	SchemaVersion int    `json:"schema_version,omitempty"`
}

// Range is the offsets from From to To, both included.
type Range struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Change is one difference between the source and the table.
type Change struct {
	ChangeType string      `json:"change_type"`
	Column     string      `json:"column,omitempty"`
	Breaking   bool        `json:"breaking"`
	RiskLevel  string      `json:"risk_level"`
	Source     *ColumnType `json:"source,omitempty"`
	Target     *ColumnType `json:"target,omitempty"`
	Reason     string      `json:"reason"`
	// Impact is nil unless the change drops, renames or retypes a column.
	*Impact
}

// Impact says who reads a column. It is behind a pointer so that a Change stays comparable.
type Impact struct {
	// Wanted is the source's new type under the target's name for it, if the type changes.
	Wanted  string   `json:"wanted,omitempty"`
	Readers []Reader `json:"readers"`
	// ReadersError, if set, says why there may be more readers than are listed.
	ReadersError string `json:"readers_error,omitempty"`
}

// Reader is something that reads a column, directly or through other readers.
type Reader struct {
	Name string `json:"name"`
	// Kind is view or materialized_view for the target's own, and model or exposure for dbt's.
	Kind  string `json:"kind"`
	Owner string `json:"owner,omitempty"`
}

// ColumnType is a column's type in the source or in the target.
type ColumnType struct {
	Dtype    string `json:"dtype"`
	Nullable bool   `json:"nullable"`
}

// Drift summarizes one report, or a whole drain.
type Drift struct {
	TablesChecked int      `json:"tables_checked"`
	TablesDrifted int      `json:"tables_drifted"`
	ActionsTaken  []Action `json:"actions_taken"`
}

// Action is something done to a table: add_column, alter_column_types or drop_and_recreate.
type Action struct {
	Table  string `json:"table"`
	Action string `json:"action"`
	Reason string `json:"reason"`
}
